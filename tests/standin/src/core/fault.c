#include "core/fault.h"

#include <fcntl.h>
#include <unistd.h>

static const char *const KIND_NAMES[FAULT_KINDS] = {
    [FAULT_WRONG] = "wrong",
    [FAULT_UNWRITTEN] = "unwritten",
    [FAULT_TAIL] = "tail",
    [FAULT_DROP_ALPHA] = "drop_alpha",
    [FAULT_SCRIBBLE] = "scribble",
    [FAULT_FP32_AS_TF32] = "fp32_as_tf32",
    [FAULT_TF32_AS_FP32] = "tf32_as_fp32",
    [FAULT_ABORT] = "abort",
    [FAULT_SEGV] = "segv",
    [FAULT_HANG] = "hang",
    [FAULT_ERROR] = "error",
    [FAULT_PRINT] = "print",
    [FAULT_SLOW] = "slow",
    [FAULT_DRIFT] = "drift",
    [FAULT_NO_DEVICE] = "no_device",
    [FAULT_OOM] = "oom",
    [FAULT_NO_HEURISTIC] = "no_heuristic",
    [FAULT_GREEDY_HEURISTIC] = "greedy_heuristic",
    [FAULT_EXIT_CREATE] = "exit_create",
    [FAULT_NO_CAPTURE] = "no_capture",
    [FAULT_SPOIL_CAPTURE] = "spoil_capture",
    [FAULT_NO_MANAGED] = "no_managed",
    [FAULT_NO_LIBRARY] = "no_library",
    [FAULT_BAD_KERNEL] = "bad_kernel",
    [FAULT_CORRUPT] = "corrupt",
    [FAULT_UNSTEADY] = "unsteady",
};

typedef enum {
    M, N, K, DEVICE, BYTES, AFTER, FACTOR, RATE, SOLUTION, LIB, ONCE,
    EVERY, FROM, UNTIL, // For `corrupt` and `unsteady` only.
    BIT, SKIP, LOG,     // For `corrupt` only.
    KEYS,
} Key;
static const char *const KEY_NAMES[KEYS] = {
    "m", "n", "k", "device", "bytes", "after", "factor", "rate", "solution", "lib", "once",
    "every", "from", "until", "bit", "skip", "log",
};

typedef struct {
    FaultKind kind;
    const char *text[KEYS]; // Null for a key that was not given.
    double number[KEYS];
    int64_t matches;
} Fault;

static Fault faults[MAX_FAULTS];
static int fault_count;

static bool same(const char *one, const char *other) {
    return one && other && strcmp(one, other) == 0;
}

static int lookup(const char *what, const char *name, const char *const *names, int count) {
    char choices[400] = "";
    for (int i = 0; i < count; i++) {
        if (same(name, names[i]))
            return i;
        strcat(strcat(choices, " "), names[i]);
    }
    exit(refuse(2, "STANDIN_FAULT has the unknown %s '%s'; choose from:%s", what, name, choices));
}

static bool takes(FaultKind kind, Key key) {
    if (kind == FAULT_CORRUPT)
        return key != AFTER;
    if (kind == FAULT_UNSTEADY)
        return key != AFTER && key < BIT;
    return key < EVERY;
}

static void parse_setting(Fault *fault, char *value) {
    Key key = lookup("key", strsep(&value, "="), KEY_NAMES, KEYS);
    if (!takes(fault->kind, key))
        exit(refuse(2, "STANDIN_FAULT: %s takes no '%s'", KIND_NAMES[fault->kind], KEY_NAMES[key]));
    if (!value || !*value)
        exit(refuse(2, "STANDIN_FAULT needs a value for '%s'", KEY_NAMES[key]));
    fault->text[key] = value;
    if (key == LIB)
        lookup("lib", value, (const char *[]){"rocblas", "hipblaslt", "kernel"}, 3);
    bool named_solution = key == SOLUTION && (same(value, "default") || same(value, "fastest"));
    if (key == LIB || key == ONCE || key == LOG || named_solution)
        return;
    char *end;
    fault->number[key] = strtod(value, &end);
    if (*end)
        exit(refuse(2, "STANDIN_FAULT needs a number for '%s', not '%s'", KEY_NAMES[key], value));
    int least = key == EVERY ? 1 : 0;
    if (key >= EVERY && fault->number[key] < least)
        exit(refuse(2, "STANDIN_FAULT needs at least %d for '%s'", least, KEY_NAMES[key]));
}

void faults_parse(void) {
    char *rest = strdup(switch_text("STANDIN_FAULT", "")); // Kept: the faults point into it.
    while (rest) {
        char *settings = strsep(&rest, ";");
        if (!*settings)
            continue;
        if (fault_count == MAX_FAULTS)
            exit(refuse(2, "STANDIN_FAULT holds at most %d faults", MAX_FAULTS));
        Fault *fault = &faults[fault_count++];
        fault->kind = lookup("kind", strsep(&settings, ":"), KIND_NAMES, FAULT_KINDS);
        fault->number[FACTOR] = 1.1;
        fault->number[RATE] = 1e-3;
        fault->number[EVERY] = 1;
        while (settings)
            parse_setting(fault, strsep(&settings, ","));
        if (fault->text[EVERY] && fault->text[RATE])
            exit(refuse(2, "STANDIN_FAULT takes 'every' or 'rate', not both"));
    }
}

static bool allows(const Fault *fault, Key key, bool known, int64_t value) {
    return !fault->text[key] || (known && fault->number[key] == value);
}

static bool allows_solution(const Fault *fault, const Occasion *occasion) {
    if (same(fault->text[SOLUTION], "default"))
        return occasion->is_default;
    if (same(fault->text[SOLUTION], "fastest"))
        return occasion->is_fastest;
    return allows(fault, SOLUTION, occasion->has_solution, occasion->solution);
}

static bool matches(const Fault *fault, const Occasion *occasion) {
    return allows(fault, M, occasion->has_sizes, occasion->m) &&
           allows(fault, N, occasion->has_sizes, occasion->n) &&
           allows(fault, K, occasion->has_sizes, occasion->k) &&
           allows(fault, DEVICE, true, occasion->device->physical) &&
           allows_solution(fault, occasion) && occasion->bytes >= fault->number[BYTES] &&
           (!fault->text[LIB] || same(fault->text[LIB], occasion->lib));
}

static bool allows_once_more(const Fault *fault) {
    if (!fault->text[ONCE])
        return true;
    int file = open(fault->text[ONCE], O_WRONLY | O_CREAT | O_EXCL, 0666);
    return file >= 0 && close(file) == 0;
}

static bool fires(Fault *fault, FaultKind kind, const Occasion *occasion) {
    if (fault->kind != kind || !matches(fault, occasion))
        return false;
    if (fault->matches++ < fault->number[AFTER])
        return false;
    return allows_once_more(fault);
}

bool fault_fires(FaultKind kind, const Occasion *occasion) {
    for (int i = 0; i < fault_count; i++)
        if (fires(&faults[i], kind, occasion))
            return true;
    return false;
}

bool fault_on_device(FaultKind kind, const Device *device) {
    return fault_fires(kind, &(Occasion){.device = device});
}

Pace fault_pace(const Occasion *occasion) {
    Pace pace = {.factor = 1};
    for (int i = 0; i < fault_count; i++) {
        if (fires(&faults[i], FAULT_SLOW, occasion))
            pace.factor *= faults[i].number[FACTOR];
        if (fires(&faults[i], FAULT_DRIFT, occasion))
            pace.drift += faults[i].number[RATE];
    }
    return pace;
}

static bool is_due(const Fault *fault, int64_t execution, uint64_t seed) {
    int64_t since = execution - (int64_t)fault->number[FROM];
    if (since < 0 || (fault->text[UNTIL] && execution >= fault->number[UNTIL]))
        return false;
    if (fault->text[RATE])
        return seed * 0x1p-64 < fault->number[RATE];
    return since % (int64_t)fault->number[EVERY] == 0;
}

void fault_hits(FaultKind kind, const Occasion *occasion, Hits *hits) {
    hits->count = 0;
    for (int i = 0; i < fault_count; i++) {
        Fault *fault = &faults[i];
        if (fault->kind != kind || !matches(fault, occasion))
            continue;
        int64_t execution = fault->matches++;
        uint64_t seed = hash_number(hash_number(occasion->device->seed + i) + execution);
        if (is_due(fault, execution, seed) && allows_once_more(fault))
            hits->each[hits->count++] = (Hit){
                .execution = execution,
                .seed = hash_number(seed),
                .bit = fault->text[BIT] ? fault->number[BIT] : -1,
                .skip = fault->number[SKIP],
                .log = fault->text[LOG],
            };
    }
}
