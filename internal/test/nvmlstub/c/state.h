/* The simulated machine, read afresh from its file at every call.
 *
 * A line is a key, a space and a value. "card UUID" starts a card, and
 * "process PID" a process on that card; other keys belong to the last one
 * started. The keys are those in set() below. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MAX_CARDS = 8, MAX_PROCESSES = 32, TEXT = 256 };

/* The ripple's period of 0.73 s shares no small multiple with a 10 Hz poll. */
#define OMEGA (2 * M_PI / 0.73)

struct process {
    double pid, bytes, graphics, busy;
    char match[TEXT], program[TEXT];
};

struct card {
    char uuid[TEXT], name[TEXT];
    double total, reserved, used, temperature, limit, events, architecture;
    double watts, ripple, joules, gain, utilization, pstate, samples;
    double no_counter, no_instant, no_power, unified, error, process_error;
    int processes;
    struct process process[MAX_PROCESSES];
};

struct state {
    char driver[TEXT];
    double init_error, delay;
    double since, now; /* when the counters stood at "joules", and this call */
    int cards;
    struct card card[MAX_CARDS];
};

#define NUMBER(of, field) if (!strcmp(key, #field)) (of)->field = strtod(value, NULL)
#define STRING(of, field) if (!strcmp(key, #field)) snprintf((of)->field, TEXT, "%s", value)

static void set(struct state *s, const char *key, const char *value) {
    STRING(s, driver); NUMBER(s, init_error); NUMBER(s, delay); NUMBER(s, since);
    if (!strcmp(key, "card") && s->cards < MAX_CARDS) {
        s->card[s->cards].gain = 1, s->card[s->cards].utilization = -1, s->card[s->cards].pstate = 2;
        snprintf(s->card[s->cards++].uuid, TEXT, "%s", value);
    }
    if (!s->cards) return;

    struct card *c = &s->card[s->cards - 1];
    STRING(c, name); NUMBER(c, total); NUMBER(c, reserved); NUMBER(c, used);
    NUMBER(c, temperature); NUMBER(c, limit); NUMBER(c, events); NUMBER(c, architecture);
    NUMBER(c, watts); NUMBER(c, ripple); NUMBER(c, joules); NUMBER(c, gain);
    NUMBER(c, utilization); NUMBER(c, pstate); NUMBER(c, samples);
    NUMBER(c, no_counter); NUMBER(c, no_instant); NUMBER(c, no_power);
    NUMBER(c, unified); NUMBER(c, error); NUMBER(c, process_error);
    if (!strcmp(key, "process") && c->processes < MAX_PROCESSES)
        c->process[c->processes++].pid = strtod(value, NULL);
    if (!c->processes) return;

    struct process *p = &c->process[c->processes - 1];
    STRING(p, match); STRING(p, program); NUMBER(p, bytes); NUMBER(p, graphics); NUMBER(p, busy);
}

/* load returns NULL if there is no state file. The caller frees the state. */
static struct state *load(void) {
    const char *path = getenv("BENCHROW_NVML_STATE");
    FILE *f = path ? fopen(path, "re") : NULL;
    if (!f) return NULL;
    struct state *s = calloc(1, sizeof *s);
    while (flock(fileno(f), LOCK_SH) && errno == EINTR) {}
    struct timespec now;
    struct stat file;
    clock_gettime(CLOCK_REALTIME, &now);
    if (s && !fstat(fileno(f), &file)) {
        s->now = now.tv_sec + now.tv_nsec / 1e9;
        s->since = file.st_mtim.tv_sec; /* for a file written by hand */
        char line[2 * TEXT];
        while (fgets(line, sizeof line, f)) {
            line[strcspn(line, "\n")] = 0;
            char *space = strchr(line, ' ');
            if (space) *space = 0;
            set(s, line, space ? space + 1 : "");
        }
    }
    flock(fileno(f), LOCK_UN);
    fclose(f);
    return s;
}

static double watts(const struct state *s, const struct card *c) {
    return c->watts * (1 + c->ripple * sin(OMEGA * (s->now - s->since)));
}

static double joules(const struct state *s, const struct card *c) {
    double t = s->now - s->since;
    return c->joules + c->gain * c->watts * (t + c->ripple / OMEGA * (1 - cos(OMEGA * t)));
}

/* read_proc reads the start of /proc/PID/NAME, and ends it with a zero. */
static int read_proc(int pid, const char *name, char *text, int size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC), n = 0;
    if (fd >= 0) {
        n = read(fd, text, size - 1);
        close(fd);
    }
    if (n < 0) n = 0;
    text[n] = 0;
    return n;
}

static int is_ancestor(int ancestor, int pid) {
    char stat[512];
    while (pid > 1 && read_proc(pid, "stat", stat, sizeof stat)) {
        char *end = strrchr(stat, ')');
        if (!end || sscanf(end, ") %*c %d", &pid) != 1) return 0;
        if (pid == ancestor) return 1;
    }
    return 0;
}

/* A child that has forked and not yet exec'd still has its parent's command
 * line, and is not yet the program that it will be. */
static int only_forked(int pid) {
    char stat[512], *end;
    unsigned flags = 0;
    if (read_proc(pid, "stat", stat, sizeof stat) && (end = strrchr(stat, ')')))
        sscanf(end, ") %*c %*d %*d %*d %*d %*d %u", &flags);
    return flags & 0x40; /* PF_FORKNOEXEC */
}

/* resolve writes the pids that a process entry stands for. */
static int resolve(const struct process *p, int pids[MAX_PROCESSES]) {
    if (!p->match[0]) {
        pids[0] = p->pid;
        return 1;
    }
    int found[MAX_PROCESSES] = {getpid()}, n = 1, kept = 0;
    DIR *proc = opendir("/proc");
    if (!proc) return 0;
    for (struct dirent *e; n < MAX_PROCESSES && (e = readdir(proc));) {
        char command[16384];
        int pid = atoi(e->d_name);
        if (pid <= 0 || pid == found[0] || only_forked(pid)) continue;
        int length = read_proc(pid, "cmdline", command, sizeof command);
        for (int i = 0; i < length; i++)
            if (!command[i]) command[i] = ' ';
        if (strstr(command, p->match)) found[n++] = pid;
    }
    closedir(proc);
    for (int i = 1; i < n; i++) {
        int launcher = 0;
        for (int j = 0; j < n; j++) launcher |= is_ancestor(found[i], found[j]);
        if (!launcher) pids[kept++] = found[i];
    }
    return kept;
}
