/* Stand-ins for arithmetic that the ESP8266 keeps in ROM, and that its libgcc therefore lacks.
 * They give the same results as the ROM's routines, rounding to nearest even, but not in the same time. */
#include <stdint.h>

#define SIGN 0x80000000u
#define INFINITE 0x7F800000u
#define NOT_A_NUMBER 0x7FC00000u

uint32_t __udivsi3(uint32_t dividend, uint32_t divisor)
{
    uint32_t quotient = 0;
    for (int shift = __builtin_clz(divisor | 1) - __builtin_clz(dividend | 1); shift >= 0; shift--) {
        if (dividend >= divisor << shift) {
            dividend -= divisor << shift;
            quotient |= 1u << shift;
        }
    }
    return quotient;
}

uint32_t __umodsi3(uint32_t dividend, uint32_t divisor)
{
    return dividend - __udivsi3(dividend, divisor) * divisor;
}

static uint32_t magnitude(int32_t value)
{
    return value < 0 ? -(uint32_t)value : (uint32_t)value;
}

int32_t __divsi3(int32_t dividend, int32_t divisor)
{
    uint32_t quotient = __udivsi3(magnitude(dividend), magnitude(divisor));
    return (int32_t)((dividend ^ divisor) < 0 ? -quotient : quotient);
}

uint64_t __umulsidi3(uint32_t a, uint32_t b)
{
    uint32_t a_low = a & 0xFFFF, a_high = a >> 16, b_low = b & 0xFFFF, b_high = b >> 16;
    uint64_t middle = (uint64_t)(a_high * b_low) + a_low * b_high;
    return ((uint64_t)(a_high * b_high) << 32) + (middle << 16) + a_low * b_low;
}

/* Floats travel in integer registers, so the functions below take and return their bits. */

/* Shifts right, keeping in the lowest bit whether anything was lost. */
static uint32_t shift_sticky(uint32_t value, int shift)
{
    if (shift >= 32) return value != 0;
    return value >> shift | ((value & ((1u << shift) - 1)) != 0);
}

/* The float nearest to fraction * 2^(exponent - 158); 158 is the bias, 127, plus 31 bits. */
static uint32_t pack(uint32_t sign, int exponent, uint32_t fraction)
{
    if (!fraction) return sign;
    int zeros = __builtin_clz(fraction);
    fraction <<= zeros;
    exponent -= zeros;
    if (exponent >= 255) return sign | INFINITE;
    if (exponent < 1) {
        fraction = shift_sticky(fraction, 1 - exponent);
        exponent = 1;
    }
    /* The leading one adds itself to the exponent, and so does a carry out of the rounding. */
    uint32_t bits = ((uint32_t)(exponent - 1) << 23) + (fraction >> 8);
    return sign | (bits + ((fraction & 0xFF) + (bits & 1) > 0x80));
}

/* Splits a finite magnitude into fraction * 2^(exponent - 158), with the fraction's top bit set. */
static uint32_t unpack(uint32_t bits, int *exponent)
{
    *exponent = (int)(bits >> 23);
    if (*exponent) return bits << 8 | SIGN;
    int zeros = __builtin_clz(bits | 1);
    *exponent = 9 - zeros;
    return bits << zeros;
}

uint32_t __addsf3(uint32_t a, uint32_t b)
{
    if ((a & ~SIGN) < (b & ~SIGN)) return __addsf3(b, a);
    uint32_t opposite = (a ^ b) & SIGN;
    if ((a ^ b) == SIGN) return (a & ~SIGN) >= INFINITE ? NOT_A_NUMBER : 0;
    if ((a & ~SIGN) >= INFINITE) return a;
    int larger_exponent, smaller_exponent;
    uint32_t larger = unpack(a & ~SIGN, &larger_exponent) >> 1;
    uint32_t smaller = unpack(b & ~SIGN, &smaller_exponent) >> 1;
    smaller = shift_sticky(smaller, larger_exponent - smaller_exponent);
    return pack(a & SIGN, larger_exponent + 1, opposite ? larger - smaller : larger + smaller);
}

uint32_t __subsf3(uint32_t a, uint32_t b)
{
    return __addsf3(a, b ^ SIGN);
}

uint32_t __mulsf3(uint32_t a, uint32_t b)
{
    uint32_t sign = (a ^ b) & SIGN;
    a &= ~SIGN;
    b &= ~SIGN;
    if (a > INFINITE || b > INFINITE) return NOT_A_NUMBER;
    if (a == INFINITE || b == INFINITE) return a && b ? sign | INFINITE : NOT_A_NUMBER;
    int a_exponent, b_exponent;
    uint64_t product = __umulsidi3(unpack(a, &a_exponent), unpack(b, &b_exponent));
    return pack(sign, a_exponent + b_exponent - 126, (uint32_t)(product >> 32) | ((uint32_t)product != 0));
}

uint32_t __floatunsisf(uint32_t value)
{
    return pack(0, 158, value);
}

uint32_t __floatsisf(int32_t value)
{
    return pack((uint32_t)value & SIGN, 158, magnitude(value));
}

uint32_t __fixunssfsi(uint32_t bits)
{
    int shift = 158 - (int)(bits >> 23 & 0xFF);
    if (bits & SIGN || shift >= 32) return 0;
    return shift < 0 ? UINT32_MAX : (bits << 8 | SIGN) >> shift;
}
