/* GCC may call these from any C. Each takes flash only if it is used. */
#include <stddef.h>

#define NO_CALLS __attribute__((optimize("no-tree-loop-distribute-patterns")))

NO_CALLS void *memset(void *data, int value, size_t size)
{
    for (unsigned char *byte = data; size--; byte++) *byte = (unsigned char)value;
    return data;
}

NO_CALLS void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

NO_CALLS void *memmove(void *to, const void *from, size_t size)
{
    if (to < from) return memcpy(to, from, size);
    while (size--) ((char *)to)[size] = ((const char *)from)[size];
    return to;
}
