/* Runs NAME_save and NAME_restore on a faulty memory. It prints the first broken promise, or counts of what it tried.
 * Storage treats memory as plain bytes, so the states are random ones. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

#define CHECK(condition) \
    if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(1)

typedef struct {
    uint8_t bytes[MODEL_STORAGE_BYTES];
    long writes_left; /* the power fails during the next write after these; negative for never */
    long reads_left;
    long writes;
    int tear, off, stuck;
} Chip;

static int read_byte(void *context, size_t address)
{
    Chip *chip = context;
    CHECK(address < MODEL_STORAGE_BYTES);
    return chip->off || chip->reads_left-- == 0 ? -1 : chip->bytes[address];
}

static int write_byte(void *context, size_t address, uint8_t byte)
{
    Chip *chip = context;
    CHECK(address < MODEL_STORAGE_BYTES);
    if (chip->off) return 1;
    const uint8_t old = chip->bytes[address];
    const uint8_t torn[] = {old, byte, 0xFF, 0, (uint8_t)(old & byte), (uint8_t)rand()};
    CHECK(old != byte);
    chip->off = chip->writes_left-- == 0;
    if (!chip->stuck) chip->bytes[address] = chip->off ? torn[chip->tear] : byte;
    ++chip->writes;
    return chip->off;
}

static int save(Chip *chip, const model_memory_t *memory, long writes, int tear)
{
    const model_storage_t storage = {read_byte, write_byte, chip};
    chip->writes_left = writes, chip->tear = tear, chip->off = 0, chip->writes = 0;
    return model_save(memory, &storage);
}

static int restore(Chip *chip, model_memory_t *memory)
{
    const model_storage_t storage = {read_byte, write_byte, chip};
    chip->off = 0;
    memset(memory, 0x5A, sizeof *memory);
    return model_restore(memory, &storage);
}

static int same(const model_memory_t *a, const model_memory_t *b)
{
    return memcmp(a, b, MODEL_MODEL_BYTES) == 0;
}

static model_memory_t random_state(void)
{
    model_memory_t memory;
    for (size_t i = 0; i < sizeof memory; ++i) ((uint8_t *)&memory)[i] = (uint8_t)rand();
    return memory;
}

/* Cuts a save at each of its writes in turn, and then each save that follows. Returns the count of cuts. */
static long cut_everywhere(const Chip *before, const model_memory_t *old, int saves)
{
    const model_memory_t new = random_state();
    long cuts = 0;
    for (long writes = 0;; ++writes) {
        for (int tear = 0; tear < 6; ++tear, ++cuts) {
            Chip chip = *before;
            model_memory_t found;
            const int status = save(&chip, &new, writes, tear), was_cut = chip.off;
            CHECK(status == (was_cut ? MODEL_ERROR : MODEL_OK));
            restore(&chip, &found);
            CHECK(same(&found, &new) || (was_cut && same(&found, old)));
            if (!was_cut) return cuts;
            if (saves > 1) cuts += cut_everywhere(&chip, &found, saves - 1);
        }
    }
}

int main(void)
{
    Chip chip = {.reads_left = -1}, copy;
    model_memory_t trained, state, older, found;
    long cuts = 0;
    model_memory_reset(&trained);
    CHECK(restore(&chip, &found) == MODEL_BLANK && same(&found, &trained));
    memset(chip.bytes, 0xFF, sizeof chip.bytes);
    CHECK(restore(&chip, &found) == MODEL_BLANK && same(&found, &trained));

    /* From blank, with one copy, with both, and where the sequence numbers wrap round. */
    older = state = trained;
    for (int saves = 0; saves < 600; ++saves) {
        if (saves < 3 || saves == 255) cuts += cut_everywhere(&chip, &state, 2);
        older = state, state = random_state();
        CHECK(save(&chip, &state, -1, 0) == MODEL_OK);
        CHECK(restore(&chip, &found) == MODEL_OK && same(&found, &state));
    }

    CHECK(save(&chip, &state, -1, 0) == MODEL_OK && chip.writes == 0);
    copy = chip, found = older, ((uint8_t *)&found)[0] ^= 1;
    CHECK(save(&copy, &found, -1, 0) == MODEL_OK && copy.writes <= 6); /* the byte, the sequence and the CRC */

    for (size_t bit = 0; bit < 8 * MODEL_STORAGE_BYTES / 2; ++bit) {
        copy = chip;
        copy.bytes[MODEL_STORAGE_BYTES / 2 + bit / 8] ^= (uint8_t)(1 << bit % 8);
        CHECK(restore(&copy, &found) == MODEL_OK && same(&found, &older));
        copy.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        CHECK(restore(&copy, &found) == MODEL_DAMAGED && same(&found, &trained));
    }

    for (long reads = 0; reads < 3 * (long)MODEL_STORAGE_BYTES / 2; ++reads) {
        const model_memory_t next = random_state();
        copy = chip, copy.reads_left = reads;
        CHECK(restore(&copy, &found) == MODEL_ERROR && same(&found, &trained));
        copy.reads_left = reads;
        CHECK(save(&copy, &next, -1, 0) == MODEL_ERROR);
        CHECK(restore(&copy, &found) == MODEL_OK && same(&found, &state));
    }

    copy = chip, copy.stuck = 1, found = random_state();
    CHECK(save(&copy, &found, -1, 0) == MODEL_ERROR);
    printf("%ld\n", cuts);
    return 0;
}
