/* The board's files over Arm semihosting, which RISC-V shares. The includer defines semihost(). */
enum { SYS_OPEN = 0x01, SYS_WRITE = 0x05, SYS_READ = 0x06, SYS_EXIT_EXTENDED = 0x20 };
enum { MODE_READ_BINARY = 1, MODE_WRITE_BINARY = 5, APPLICATION_EXIT = 0x20026 };

static uintptr_t request(uintptr_t operation, uintptr_t first, uintptr_t second, uintptr_t third)
{
    uintptr_t block[3] = {first, second, third};
    return semihost(operation, block);
}

int board_open(const char *name, int writing)
{
    size_t length = 0;
    while (name[length]) length++;
    return (int)request(SYS_OPEN, (uintptr_t)name, writing ? MODE_WRITE_BINARY : MODE_READ_BINARY, length);
}

size_t board_read(int file, void *data, size_t size)
{
    return size - request(SYS_READ, (uintptr_t)file, (uintptr_t)data, size);
}

void board_write(int file, const void *data, size_t size)
{
    request(SYS_WRITE, (uintptr_t)file, (uintptr_t)data, size);
}

void board_exit(void)
{
    for (;;) request(SYS_EXIT_EXTENDED, APPLICATION_EXIT, 0, 0);
}
