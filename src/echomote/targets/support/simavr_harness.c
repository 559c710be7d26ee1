/* Runs an AVR firmware on libsimavr, watching its stack.
 *
 *   harness probe  ELF MCU HERTZ STACK_ROOM           serves probe.h from the files input, output and log
 *   harness serial ELF MCU HERTZ STACK_ROOM [EEPROM]  obeys commands on standard input; see serve_serial
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <avr_eeprom.h>
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>

enum { TAG_OVERHEAD = 0xFD, TAG_STACK, TAG_ENDING };
enum { JUMP_TO_SELF = 0xCFFF, OUT_MASK = 0xFE0F, OUT_SPH = 0xBE0E, OUT_SPL = 0xBE0D, SBI_CYCLES = 2 };

static avr_t *avr;
static enum { RUNNING, FINISHED, CRASHED, OVERFLOWED } state;
static int stack_bytes, stack_room;

static void step(void)
{
    /* Between the writes of its two halves, the stack pointer can be 256 bytes too low. */
    static int half_written;
    uint16_t opcode = (uint16_t)(avr->flash[avr->pc] | avr->flash[avr->pc + 1] << 8);
    if ((opcode & OUT_MASK) == OUT_SPH) half_written = 1;
    if ((opcode & OUT_MASK) == OUT_SPL) half_written = 0;
    if (opcode == JUMP_TO_SELF && !avr->sreg[S_I]) state = FINISHED; /* where exit() ends */

    int core = avr_run(avr);
    if (core == cpu_Done) state = FINISHED;
    if (core == cpu_Crashed || avr->pc == 0 || avr->pc >= avr->flashend) state = CRASHED;

    int depth = avr->ramend - (avr->data[R_SPL] | avr->data[R_SPH] << 8);
    if (depth > stack_bytes && !half_written) stack_bytes = depth;
    if (stack_bytes > stack_room) state = OVERFLOWED;
}

/* The probe */

static FILE *input, *output, *log_file;

static void record(uint32_t tag, uint32_t value)
{
    uint32_t pair[2] = {tag, value};
    fwrite(pair, sizeof pair, 1, log_file);
}

static uint8_t on_probe_read(avr_t *core, avr_io_addr_t address, void *unused)
{
    int byte = getc(input);
    if (byte == EOF) state = FINISHED;
    return (uint8_t)byte;
}

static void on_probe_write(avr_t *core, avr_io_addr_t address, uint8_t byte, void *unused)
{
    putc(byte, output);
}

static void on_mark(avr_t *core, avr_io_addr_t address, uint8_t slots, void *unused)
{
    static avr_cycle_count_t started;
    uint8_t ended = core->data[address] & ~slots;
    if (ended) record((uint32_t)__builtin_ctz(ended), (uint32_t)(core->cycle - started));
    started = core->cycle;
    core->data[address] = slots;
}

static int serve_probe(const char *mcu)
{
    avr_io_addr_t gpior0 = 0x3E, gpior1 = 0x4A;
    if (!strcmp(mcu, "attiny2313")) gpior0 = 0x33, gpior1 = 0x34;
    if (!strcmp(mcu, "attiny85")) gpior0 = 0x31, gpior1 = 0x32;
    input = fopen("input", "rb");
    output = fopen("output", "wb");
    log_file = fopen("log", "wb");
    if (!input || !output || !log_file) return perror("probe files"), 1;
    avr_register_io_read(avr, gpior1, on_probe_read, NULL);
    avr_register_io_write(avr, gpior1, on_probe_write, NULL);
    avr_register_io_write(avr, gpior0, on_mark, NULL);

    record(TAG_OVERHEAD, SBI_CYCLES);
    while (state == RUNNING) step();
    record(TAG_STACK, (uint32_t)stack_bytes);
    record(TAG_ENDING, state != FINISHED);
    return fclose(output) || fclose(log_file);
}

/* The serial port, the pins and the EEPROM */

static FILE *replies;
static uint8_t *queue;
static size_t queued, delivered;
static int receiver_ready, awaited_count, awaited_byte;

static void on_uart_output(avr_irq_t *irq, uint32_t byte, void *unused)
{
    fprintf(replies, "%02x", byte & 0xFF);
    if (awaited_count > 0) awaited_count--;
    if ((int)(byte & 0xFF) == awaited_byte) awaited_count = 0;
}

static void on_uart_flow(avr_irq_t *irq, uint32_t value, void *ready)
{
    receiver_ready = ready != NULL;
}

static avr_irq_t *uart(int line)
{
    return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), line);
}

static void run_serial(uint64_t cycles)
{
    for (uint64_t end = avr->cycle + cycles; state == RUNNING && awaited_count && avr->cycle < end;) {
        if (receiver_ready && delivered < queued) avr_raise_irq(uart(UART_IRQ_INPUT), queue[delivered++]);
        step();
    }
}

static int set_pin(char port, int bit, int high)
{
    static avr_ioport_external_t driven[128];
    avr_irq_t *pin = avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(port), bit & 7);
    if (!pin) return 0;
    avr_ioport_external_t *levels = &driven[port & 127];
    levels->name = port;
    levels->mask |= 1 << bit;
    levels->value = (levels->value & ~(1 << bit)) | high << bit;
    avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL(port), levels);
    avr_raise_irq(pin, (uint32_t)high);
    return 1;
}

static void transfer_eeprom(const char *path, int saving)
{
    static uint8_t bytes[4096];
    avr_eeprom_desc_t eeprom = {.ee = bytes, .offset = 0, .size = avr->e2end + 1};
    FILE *file = path ? fopen(path, saving ? "wb" : "rb") : NULL;
    if (!file) return;
    if (saving) {
        avr_ioctl(avr, AVR_IOCTL_EEPROM_GET, &eeprom);
        fwrite(eeprom.ee, 1, eeprom.size, file);
    } else if ((eeprom.size = (uint32_t)fread(bytes, 1, eeprom.size, file))) {
        avr_ioctl(avr, AVR_IOCTL_EEPROM_SET, &eeprom);
    }
    fclose(file);
}

/* Commands: `send COUNT HEX...`, `pin PORT BIT LEVEL`, and `run CYCLES COUNT BYTE`, which stops early
 * after COUNT bytes of output or at BYTE (-1 for neither). Each is answered `HEX,CYCLES,STACK,FAULT`. */
static int serve_serial(const char *eeprom)
{
    static const char *const faults[] = {"", "", "crash", "stack overflow"};
    uint32_t flags = 0; /* neither echo to the console nor sleep while the firmware polls */
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    if (uart(UART_IRQ_OUTPUT)) {
        avr_irq_register_notify(uart(UART_IRQ_OUTPUT), on_uart_output, NULL);
        avr_irq_register_notify(uart(UART_IRQ_OUT_XON), on_uart_flow, avr);
        avr_irq_register_notify(uart(UART_IRQ_OUT_XOFF), on_uart_flow, NULL);
    }
    transfer_eeprom(eeprom, 0);

    for (char word[8]; scanf("%7s", word) == 1;) {
        uint64_t number;
        char port;
        int bit, level;
        if (!strcmp(word, "send") && scanf("%" SCNu64, &number) == 1) {
            if (delivered == queued) delivered = queued = 0;
            if (!(queue = realloc(queue, queued + number + 1))) return 1;
            while (number-- && scanf("%2hhx", &queue[queued]) == 1) queued++;
        } else if (!strcmp(word, "run") && scanf("%" SCNu64 "%d%d", &number, &awaited_count, &awaited_byte) == 3) {
            run_serial(number);
        } else if (strcmp(word, "pin") || scanf(" %c%d%d", &port, &bit, &level) != 3 || !set_pin(port, bit, level)) {
            return 1;
        }
        fprintf(replies, ",%" PRIu64 ",%d,%s\n", (uint64_t)avr->cycle, stack_bytes, faults[state]);
        fflush(replies);
    }
    transfer_eeprom(eeprom, 1);
    return 0;
}

static void never_sleep(avr_t *core, avr_cycle_count_t cycles) {}

int main(int count, char **arguments)
{
    static elf_firmware_t firmware;
    if (count < 6) return 2;
    /* simavr chatters on standard output, so the replies take that over. */
    replies = fdopen(dup(STDOUT_FILENO), "w");
    if (!replies || !freopen("/dev/null", "w", stdout)) return 1;
    if (elf_read_firmware(arguments[2], &firmware) || !(avr = avr_make_mcu_by_name(arguments[3]))) return 1;
    avr_init(avr);
    /* simavr stores a stray write before it reports the crash, so every address must have a home. */
    avr->data = realloc(avr->data, 0x10000);
    firmware.frequency = (uint32_t)atol(arguments[4]);
    avr_load_firmware(avr, &firmware);
    avr->sleep = never_sleep;
    stack_room = atoi(arguments[5]);
    return strcmp(arguments[1], "probe") ? serve_serial(arguments[6]) : serve_probe(arguments[3]);
}
