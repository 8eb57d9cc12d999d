// A stand-in for libnvidia-ml.so.1, with the signatures and return codes of nvml.h. It has only the calls that every
// driver has had for years, and those of the health checks.
//
// Its values are files in $NVML_STUB_DIR: `count`, `driver`, and `N/NAME` for GPU N. A missing file is a value that
// the card does not support. `mode` makes it misbehave, and each initialisation adds a line to `inits`.

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, GPU_IS_LOST = 15 };
enum { NODE = 0, UNSIGNED_LONG_LONG = 3 };

typedef uintptr_t Device;  // The index plus one.
typedef unsigned long long u64;
typedef struct { char legacy[16]; unsigned domain, bus, device, id, subsystem; char bus_id[32]; } PciInfo;
typedef struct { unsigned version; u64 total, reserved, free, used; } Memory;
typedef struct { unsigned pid; u64 memory; unsigned gpu_instance, compute_instance; } ProcessInfo;
typedef struct { unsigned pid; u64 time; unsigned sm, memory, encoder, decoder; } ProcessSample;
typedef struct { unsigned id, scope; long long time, latency; int type, status; u64 value; } Field;
typedef struct { unsigned char cluster[16]; int status; unsigned clique; unsigned char state; } FabricInfo;

static int open_file(Device device, const char *name, int flags) {
  char path[4096];
  if (device == NODE) snprintf(path, sizeof path, "%s/%s", getenv("NVML_STUB_DIR"), name);
  else snprintf(path, sizeof path, "%s/%d/%s", getenv("NVML_STUB_DIR"), (int)device - 1, name);
  return open(path, flags, 0644);
}

static int text(Device device, const char *name, char *out, unsigned size) {
  int file = open_file(device, name, O_RDONLY);
  if (file < 0) return NOT_SUPPORTED;
  ssize_t length = read(file, out, size - 1);
  close(file);
  out[length < 0 ? 0 : length] = 0;
  return OK;
}

// `!N` is the error N.
static int wide(Device device, const char *name, u64 *out) {
  char digits[32];
  int status = text(device, name, digits, sizeof digits);
  if (status != OK) return status;
  if (digits[0] == '!') return atoi(digits + 1);
  *out = strtoull(digits, NULL, 0);
  return OK;
}

static int number(Device device, const char *name, unsigned *out) {
  u64 value = 0;
  int status = wide(device, name, &value);
  *out = value;
  return status;
}

static int is_mode(const char *name) {
  char mode[32];
  return text(NODE, "mode", mode, sizeof mode) == OK && strcmp(mode, name) == 0;
}

int nvmlInit_v2(void) {
  int inits = open_file(NODE, "inits", O_WRONLY | O_APPEND | O_CREAT);
  dprintf(inits, "%d\n", getpid());
  close(inits);
  if (is_mode("crash")) *(volatile int *)NULL = 0;
  // A process in uninterruptible sleep outlives SIGKILL with its files open. So does one outside the group.
  if (is_mode("unkillable") && fork() == 0) {
    setsid();
    while (is_mode("unkillable")) usleep(50000);
    _exit(0);
  }
  while (is_mode("hang") || is_mode("unkillable")) usleep(50000);
  return OK;
}

int nvmlShutdown(void) {
  while (is_mode("hang-at-shutdown")) usleep(50000);
  return OK;
}

int nvmlSystemGetDriverVersion(char *out, unsigned size) { return text(NODE, "driver", out, size); }
int nvmlDeviceGetCount_v2(unsigned *out) { return number(NODE, "count", out); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device *out) {
  unsigned is_lost;
  *out = index + 1;
  return number(*out, "lost", &is_lost) == OK && is_lost ? GPU_IS_LOST : OK;
}

int nvmlDeviceGetUUID(Device d, char *out, unsigned size) { return text(d, "uuid", out, size); }
int nvmlDeviceGetName(Device d, char *out, unsigned size) { return text(d, "name", out, size); }
int nvmlDeviceGetSerial(Device d, char *out, unsigned size) { return text(d, "serial", out, size); }
int nvmlDeviceGetVbiosVersion(Device d, char *out, unsigned size) { return text(d, "vbios", out, size); }
int nvmlDeviceGetTemperature(Device d, int sensor, unsigned *out) { return sensor ? INVALID_ARGUMENT : number(d, "celsius", out); }
int nvmlDeviceGetTemperatureThreshold(Device d, int kind, unsigned *out) { return kind == 3 ? number(d, "max_celsius", out) : NOT_SUPPORTED; }
int nvmlDeviceGetPowerUsage(Device d, unsigned *out) { return number(d, "milliwatts", out); }
int nvmlDeviceGetClockInfo(Device d, int kind, unsigned *out) { return kind == 1 ? number(d, "sm_megahertz", out) : NOT_SUPPORTED; }
int nvmlDeviceGetCurrentClocksThrottleReasons(Device d, u64 *out) { return wide(d, "clock_events", out); }
int nvmlDeviceGetCurrPcieLinkWidth(Device d, unsigned *out) { return number(d, "pcie_width", out); }

int nvmlDeviceGetUtilizationRates(Device d, unsigned *out) {
  out[1] = 0;
  return number(d, "utilization", out);
}

int nvmlDeviceGetPciInfo_v3(Device d, PciInfo *out) {
  int status = text(d, "address", out->bus_id, sizeof out->bus_id);
  sscanf(out->bus_id, "%x:%x:%x", &out->domain, &out->bus, &out->device);
  return status;
}

int nvmlDeviceGetMemoryInfo_v2(Device d, Memory *out) {
  int status = wide(d, "memory_used", &out->used);
  out->total = 80ULL << 30;
  out->reserved = 0;
  out->free = out->total - out->used;
  return status;
}

int nvmlDeviceGetFieldValues(Device d, int count, Field *fields) {
  for (Field *field = fields; field < fields + count; field++) {
    char name[32];
    snprintf(name, sizeof name, "field%u", field->id);
    field->type = UNSIGNED_LONG_LONG;
    field->status = wide(d, name, &field->value);
  }
  return OK;
}

// `nvlinks` has a digit for each link.
int nvmlDeviceGetNvLinkState(Device d, unsigned link, unsigned *is_up) {
  char links[32];
  if (text(d, "nvlinks", links, sizeof links) != OK) return NOT_SUPPORTED;
  if (link >= strlen(links)) return INVALID_ARGUMENT;
  *is_up = links[link] == '1';
  return OK;
}

int nvmlDeviceGetGpuFabricInfo(Device d, FabricInfo *out) {
  unsigned state;
  int status = number(d, "fabric_state", &state);
  out->state = state;
  return status;
}

// `processes` has a line of `PID BYTES PERCENT` for each.
static int processes(Device d, unsigned *count, ProcessInfo *infos, ProcessSample *samples) {
  char lines[4096] = "";
  text(d, "processes", lines, sizeof lines);
  unsigned found = 0, room = infos || samples ? *count : 0, pid, percent;
  u64 bytes;
  int length;
  for (char *at = lines; sscanf(at, "%u %llu %u%n", &pid, &bytes, &percent, &length) == 3; at += length, found++) {
    if (found < room && infos) infos[found] = (ProcessInfo){pid, bytes, UINT32_MAX, UINT32_MAX};
    if (found < room && samples) samples[found] = (ProcessSample){.pid = pid, .sm = percent};
  }
  *count = found;
  return found > room ? INSUFFICIENT_SIZE : OK;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Device d, unsigned *count, ProcessInfo *out) { return processes(d, count, out, NULL); }

int nvmlDeviceGetProcessUtilization(Device d, ProcessSample *out, unsigned *count, u64 since) {
  (void)since;
  int status = processes(d, count, NULL, out);
  return *count == 0 ? NOT_FOUND : status;
}
