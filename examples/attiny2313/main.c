/* An ATtiny2313 that learns from rows sent to its UART, at 19,200 baud, 8N1.
 *
 *   512,300,1   learns that the row is of class 1, and replies with what it would have answered
 *   512,300     replies with the name of the best class
 *   c           clears what it has learnt
 *   r           returns to what was learnt in training
 *
 * Every line gets one line back. Wait for it: the chip has no room to queue input.
 */
#include <avr/io.h>

#include "shape.h"

#define BAUD 19200
#include <util/setbaud.h>

enum { FIELDS = SHAPE_CHANNELS + 1, MALFORMED = 0 };

static shape_t model;

static void start_uart(void)
{
    UBRRH = UBRRH_VALUE;
    UBRRL = UBRRL_VALUE;
    UCSRA = USE_2X << U2X;
    UCSRB = 1 << RXEN | 1 << TXEN;
}

static char receive(void)
{
    loop_until_bit_is_set(UCSRA, RXC);
    return (char)UDR;
}

static void send(char character)
{
    loop_until_bit_is_set(UCSRA, UDRE);
    UDR = (uint8_t)character;
}

/* Reads the rest of a line of whole numbers with commas between them, and returns how many it held. */
static uint8_t receive_numbers(char next, int16_t numbers[FIELDS])
{
    uint8_t count = 0, well_formed = 1;
    for (;; next = receive()) {
        uint8_t has_digits = 0;
        uint16_t size = 0;
        while (next == ' ') next = receive();
        const uint8_t negative = next == '-';
        if (negative) next = receive();
        for (; next >= '0' && next <= '9'; next = receive(), has_digits = 1)
            size = size > INT16_MAX / 10 ? INT16_MAX : size * 10 + (uint8_t)(next - '0');
        if (size > INT16_MAX) size = INT16_MAX;
        while (next == ' ') next = receive();

        if (has_digits && count < FIELDS)
            numbers[count++] = negative ? -(int16_t)size : (int16_t)size;
        else
            well_formed = 0;
        if (next == '\n' || next == '\r') return well_formed ? count : MALFORMED;
        if (next != ',') well_formed = 0;
    }
}

static int obey(char first)
{
    int16_t numbers[FIELDS];
    const uint8_t count = receive_numbers(first, numbers);
    if (count == FIELDS) return shape_learn(&model, numbers, numbers[SHAPE_CHANNELS]);
    if (count == SHAPE_CHANNELS) return shape_predict(&model, numbers);
    return SHAPE_ERROR;
}

/* Not inlined, so that its buffer is off the stack while the model learns. */
__attribute__((noinline)) static void send_label(int answer)
{
    char text[SHAPE_LABEL_SIZE];
    for (const char *character = shape_label(answer, text, sizeof text); *character; ++character) send(*character);
}

__attribute__((OS_main)) int main(void)
{
    start_uart();
    shape_reset(&model);
    for (;;) {
        const char first = receive();
        if (first == '\n' || first == '\r') continue;
        if (first == 'c' || first == 'r') {
            (first == 'c' ? shape_clear : shape_reset)(&model);
            send('o');
            send('k');
        } else {
            send_label(obey(first));
        }
        send('\r');
        send('\n');
    }
}
