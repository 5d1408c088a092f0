// The faults that spoil a finished output: `wrong`, `scribble` and `corrupt`.
#include <math.h>
#include <unistd.h>

#include "core/call.h"
#include "core/memory.h"

typedef struct {
    int64_t member, row, column;
} Place;

// Null for a place in the padding that lies past the end of the allocation.
static char *open_element(const Matrix *d, Place place) {
    int64_t size = TYPES[d->type].bytes;
    int64_t index = place.member * d->stride + place.column * d->ld + place.row;
    const char *address = (const char *)d->address + index * size;
    const Allocation *allocation = memory_find(d->address);
    if (address + size > allocation->address + allocation->bytes)
        return NULL;
    return memory_open(address, size);
}

// Moves one element by a quarter of its size, and at least by 1, which every type can show.
static void disturb(const Matrix *d, Place place) {
    char *element = open_element(d, place);
    if (!element)
        return;
    double value;
    numbers_load(TYPES[d->type].part, element, 0, 1, &value);
    value = isfinite(value) ? value - copysign(fmax(1, fabs(value) / 4), value) : 3;
    numbers_store(TYPES[d->type].part, element, 0, 1, &value);
}

// The place itself, or its mirror image if it lies in the triangle that a syrk leaves alone.
static Place written_place(const Call *call, int64_t member, int64_t row, int64_t column) {
    bool outside = (call->routine == SYRK_UPPER && row > column) ||
                   (call->routine == SYRK_LOWER && row < column);
    return outside ? (Place){member, column, row} : (Place){member, row, column};
}

// Neither the first nor the last position, if there is any other.
static int64_t interior(int64_t count, uint64_t *state) {
    *state = hash_number(*state);
    return count > 2 ? 1 + *state % (count - 2) : *state % count;
}

static void spoil_one_element(const Call *call) {
    uint64_t state = hash_number(hash_number(call->m) ^ call->n) ^ call->k;
    int64_t row = interior(call->m, &state), column = interior(call->n, &state);
    int64_t member = interior(call->batch, &state);
    disturb(&call->d, written_place(call, member, row, column));
}

static void scribble(const Call *call) {
    if (call->routine == SYRK_UPPER && call->n > 1)
        disturb(&call->d, (Place){0, call->n - 1, (call->n - 1) / 2});
    else if (call->routine == SYRK_LOWER && call->n > 1)
        disturb(&call->d, (Place){0, (call->n - 1) / 2, call->n - 1});
    else if (call->d.ld > call->m)
        disturb(&call->d, (Place){0, call->m, (call->n - 1) / 2});
}

void call_damage_output(const Call *call) {
    if (call->faulty[FAULT_WRONG])
        spoil_one_element(call);
    if (call->faulty[FAULT_SCRIBBLE])
        scribble(call);
}

// `place` is null for an execution that wrote nothing.
static void log_hit(const Call *call, const Device *device, const Hit *hit, const Place *place,
                    uint64_t bits, uint64_t right_bits) {
    if (!hit->log)
        return;
    FILE *file = fopen(hit->log, "a"); // The line is appended whole when the file is closed.
    if (!file)
        exit(refuse(2, "cannot append to the fault's log, %s", hit->log));
    fprintf(file, "{\"device\": %d, \"pid\": %d, \"execution\": %ld", device->physical, getpid(),
            hit->execution);
    fprintf(file, ", \"m\": %ld, \"n\": %ld, \"k\": %ld", call->m, call->n, call->k);
    if (place) {
        fprintf(file, ", \"batch_index\": %ld, \"row\": %ld, \"col\": %ld", place->member,
                place->row, place->column);
        fprintf(file, ", \"bits\": %lu, \"right_bits\": %lu}\n", bits, right_bits);
    } else {
        fputs(", \"batch_index\": null, \"row\": null, \"col\": null", file);
        fputs(", \"bits\": null, \"right_bits\": null}\n", file);
    }
    fclose(file);
}

static int64_t any_below(int64_t count, uint64_t *state) {
    *state = hash_number(*state);
    return *state % count;
}

void call_corrupt_output(const Call *call, const Device *device, const Hit *hit) {
    if (hit->skip) {
        log_hit(call, device, hit, NULL, 0, 0);
        return;
    }
    const TypeInfo *part = &TYPES[TYPES[call->d.type].part];
    if (hit->bit >= 8 * part->bytes)
        exit(refuse(2, "STANDIN_FAULT names bit %d, which %s lacks", hit->bit, part->name));
    uint64_t state = hit->seed, right_bits = 0, bits = 0;
    int64_t row = any_below(call->m, &state), column = any_below(call->n, &state);
    Place place = written_place(call, any_below(call->batch, &state), row, column);
    char *element = open_element(&call->d, place);
    memcpy(&right_bits, element, part->bytes);
    if (hit->bit < 0)
        disturb(&call->d, place);
    else
        element[hit->bit / 8] ^= 1 << hit->bit % 8;
    memcpy(&bits, element, part->bytes);
    log_hit(call, device, hit, &place, bits, right_bits);
}
