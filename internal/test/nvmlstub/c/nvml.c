/* A stand-in for the part of NVML that package nvml calls. */
#define _GNU_SOURCE
#include "state.h"

typedef unsigned long long u64;
typedef void *device;

enum { OK = 0, INVALID = 2, UNSUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, NOT_LOADED = 9, LOST = 15 };

/* No real library has this symbol. */
const int benchrowSimulated = 1;

/* A card's handle points at its index. */
static const long handles[MAX_CARDS] = {0, 1, 2, 3, 4, 5, 6, 7};

static void release(struct state **s) { free(*s); }

#define STATE \
    struct state *s __attribute__((cleanup(release))) = load(); \
    if (!s) return NOT_LOADED

#define CARD \
    STATE; \
    long index = *(const long *)d; \
    if (index < 0 || index >= s->cards) return LOST; \
    struct card *c = &s->card[index]; \
    if (c->error) return c->error

#define GETTER(name, type, value) \
    int name(device d, type *out) { CARD; *out = (value); return OK; }

static int copy(char *out, unsigned size, const char *text) {
    return (unsigned)snprintf(out, size, "%s", text) < size ? OK : TOO_SMALL;
}

int nvmlInit_v2(void) { STATE; return s->init_error; }
int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int code) { return code ? "simulated error" : "Success"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { STATE; return copy(out, size, s->driver); }

int nvmlDeviceGetCount_v2(unsigned *out) {
    STATE;
    struct timespec wait = {s->delay, fmod(s->delay, 1) * 1e9};
    while (s->delay > 0 && nanosleep(&wait, &wait) && errno == EINTR) {}
    *out = s->cards;
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, device *out) {
    STATE;
    if (index >= (unsigned)s->cards) return INVALID;
    *out = (device)&handles[index];
    return s->card[index].error;
}

int nvmlDeviceGetUUID(device d, char *out, unsigned size) { CARD; return copy(out, size, c->uuid); }
int nvmlDeviceGetName(device d, char *out, unsigned size) { CARD; return copy(out, size, c->name); }
int nvmlDeviceGetVbiosVersion(device d, char *out, unsigned size) { CARD; return copy(out, size, "00.00.00.00.01"); }

struct pci { char legacy[16]; unsigned domain, bus, device, id, subsystem; char bus_id[32]; };

int nvmlDeviceGetPciInfo_v3(device d, struct pci *out) {
    CARD;
    *out = (struct pci){.bus = index + 1};
    snprintf(out->bus_id, sizeof out->bus_id, "00000000:%02X:00.0", out->bus);
    return OK;
}

/* The fixed figures all differ, so that a test sees a field read from the wrong call. */
GETTER(nvmlDeviceGetPowerManagementLimit, unsigned, c->limit * 1000)
GETTER(nvmlDeviceGetEnforcedPowerLimit, unsigned, c->limit * 1000)
GETTER(nvmlDeviceGetPowerManagementDefaultLimit, unsigned, 350000)
GETTER(nvmlDeviceGetCurrentClocksEventReasons, u64, c->events)
GETTER(nvmlDeviceGetCurrentClocksThrottleReasons, u64, c->events)
GETTER(nvmlDeviceGetArchitecture, unsigned, c->architecture ? (unsigned)c->architecture : ~0U)
GETTER(nvmlDeviceGetCurrPcieLinkGeneration, unsigned, 3)
GETTER(nvmlDeviceGetMaxPcieLinkGeneration, unsigned, 4)
GETTER(nvmlDeviceGetCurrPcieLinkWidth, unsigned, 8)
GETTER(nvmlDeviceGetMaxPcieLinkWidth, unsigned, 16)
GETTER(nvmlDeviceGetPersistenceMode, int, 1)
GETTER(nvmlDeviceGetPerformanceState, int, c->pstate)

int nvmlDeviceGetPowerManagementLimitConstraints(device d, unsigned *low, unsigned *high) {
    CARD;
    *low = 100000, *high = 400000;
    return OK;
}

enum { CLOCK_SM = 1, CLOCK_MEMORY = 2 };

int nvmlDeviceGetClockInfo(device d, int which, unsigned *out) {
    CARD;
    *out = which == CLOCK_SM ? 1700 : which == CLOCK_MEMORY ? 9500 : 1;
    return OK;
}

int nvmlDeviceGetMaxClockInfo(device d, int which, unsigned *out) {
    CARD;
    *out = which == CLOCK_SM ? 2100 : 9751;
    return OK;
}

int nvmlDeviceGetMemoryBusWidth(device d, unsigned *out) {
    CARD;
    *out = 384;
    return OK;
}

int nvmlDeviceGetUtilizationRates(device d, unsigned out[2]) {
    CARD;
    out[0] = c->utilization >= 0 ? c->utilization : c->limit > 0 ? fmin(100, 100 * c->watts / c->limit) : 0, out[1] = 1;
    return OK;
}

int nvmlDeviceGetTemperature(device d, int sensor, unsigned *out) { CARD; *out = c->temperature; return OK; }
int nvmlDeviceGetTemperatureV(device d, int out[3]) { CARD; out[2] = c->temperature; return OK; }

int nvmlDeviceGetPowerUsage(device d, unsigned *out) {
    CARD;
    if (c->no_power) return UNSUPPORTED;
    *out = lround(watts(s, c) * 1000);
    return OK;
}

int nvmlDeviceGetTotalEnergyConsumption(device d, u64 *out) {
    CARD;
    if (c->no_counter) return UNSUPPORTED;
    *out = llround(joules(s, c) * 1000);
    char path[4096];
    snprintf(path, sizeof path, "%s.reads", getenv("BENCHROW_NVML_STATE"));
    FILE *reads = fopen(path, "ae");
    if (reads) fputc('.', reads), fclose(reads);
    return OK;
}

struct field { unsigned id, scope; long long time, latency; int type, code; union { unsigned u; u64 all; } value; };

int nvmlDeviceGetFieldValues(device d, int count, struct field *f) {
    CARD;
    for (; count > 0; count--, f++) {
        f->value.all = ~0ULL; /* what lies beyond a 4-byte value is not defined */
        f->code = f->id == 186 && !c->no_instant && !c->no_power ? OK : UNSUPPORTED;
        f->type = 1;
        f->value.u = f->code ? 999000 : lround(watts(s, c) * 1000);
    }
    return OK;
}

/* A pid in both lists holds its memory once. */
static u64 used(const struct card *c) {
    u64 sum = c->used;
    for (int i = 0; i < c->processes; i++) {
        const struct process *p = &c->process[i];
        int pids[MAX_PROCESSES], repeated = 0;
        for (int j = 0; j < i; j++) repeated |= !p->match[0] && c->process[j].pid == p->pid;
        if (p->bytes > 0 && !repeated) sum += p->bytes * resolve(p, pids);
    }
    return fmin(sum, c->total - c->reserved);
}

struct memory_v2 { unsigned version; u64 total, reserved, free, used; };

int nvmlDeviceGetMemoryInfo_v2(device d, struct memory_v2 *out) {
    CARD;
    if (c->unified) return UNSUPPORTED;
    out->total = c->total, out->reserved = c->reserved, out->used = used(c);
    out->free = out->total - out->reserved - out->used;
    return OK;
}

struct memory { u64 total, free, used; };

int nvmlDeviceGetMemoryInfo(device d, struct memory *out) {
    CARD;
    if (c->unified) return UNSUPPORTED;
    out->total = c->total, out->used = used(c) + c->reserved;
    out->free = out->total - out->used;
    return OK;
}

struct client { unsigned pid; u64 bytes; unsigned instance, compute_instance; };

static int list(device d, int graphics, unsigned *count, struct client *out) {
    CARD;
    if (c->process_error) return c->process_error;
    unsigned room = *count, n = 0;
    for (struct process *p = c->process; p < c->process + c->processes; p++) {
        int pids[MAX_PROCESSES];
        if (p->graphics != graphics) continue;
        for (int i = resolve(p, pids) - 1; i >= 0; i--, n++)
            if (n < room) out[n] = (struct client){pids[i], (long long)p->bytes, ~0U, ~0U};
    }
    *count = n;
    return n > room ? TOO_SMALL : OK;
}

int nvmlDeviceGetComputeRunningProcesses_v3(device d, unsigned *n, struct client *out) { return list(d, 0, n, out); }
int nvmlDeviceGetComputeRunningProcesses_v2(device d, unsigned *n, struct client *out) { return list(d, 0, n, out); }
int nvmlDeviceGetGraphicsRunningProcesses_v3(device d, unsigned *n, struct client *out) { return list(d, 1, n, out); }
int nvmlDeviceGetGraphicsRunningProcesses_v2(device d, unsigned *n, struct client *out) { return list(d, 1, n, out); }

struct sample { unsigned pid; u64 time; unsigned sm, memory, encoder, decoder; };

int nvmlDeviceGetProcessUtilization(device d, struct sample *out, unsigned *count, u64 since) {
    CARD;
    if (!c->samples) return UNSUPPORTED;
    unsigned room = out ? *count : 0, n = 0;
    for (struct process *p = c->process; p < c->process + c->processes; p++) {
        int pids[MAX_PROCESSES];
        for (int i = p->busy > 0 ? resolve(p, pids) - 1 : -1; i >= 0; i--, n++)
            if (n < room) out[n] = (struct sample){pids[i], s->now * 1e6, p->busy};
    }
    *count = n;
    return !n ? NOT_FOUND : n > room ? TOO_SMALL : OK;
}

int nvmlSystemGetProcessName(unsigned pid, char *out, unsigned size) {
    STATE;
    for (struct card *c = s->card; c < s->card + s->cards; c++)
        for (struct process *p = c->process; p < c->process + c->processes; p++) {
            int pids[MAX_PROCESSES];
            for (int i = p->program[0] ? resolve(p, pids) - 1 : -1; i >= 0; i--)
                if ((unsigned)pids[i] == pid) return copy(out, size, p->program);
        }
    return read_proc(pid, "cmdline", out, size) ? OK : NOT_FOUND;
}
