// The simulator: the HIP calls that the runtime uses, and a few of its own. It is not thread-safe.
#include "memory_calls.h"
#include "stream_calls.h"

using namespace sim;

namespace {

struct DeviceProperties {
  char name[256];
  u8 others[904];
  char architecture[256];
  u8 rest[56];
};

struct {
  usize code_size;
  Range twin;
} offer;

}  // namespace

// The simulator's own calls

EXPORT SIM_ANY_PROCESSOR int d4rSimProcessorWillDo() { return host::processor_will_do(); }
EXPORT u64 d4rSimLiveObjects() { return live_objects; }
EXPORT u64 d4rSimMatrixInstructions() { return matrix_instructions; }

EXPORT void d4rSimSetGpu(const char* architecture, u32 elf_machine) {
  gpu = {{}, elf_machine};
  for (usize i = 0; architecture[i] && i + 1 < sizeof gpu.architecture; i++)
    gpu.architecture[i] = architecture[i];
}

EXPORT void d4rSimConfigure(u32 threads, u64 seed, int check_races) {
  settings = {threads < MAX_THREADS ? threads : MAX_THREADS, seed, check_races != 0};
}

// Gives the next hipModuleLoadData the size of its code object, and that object's twin.
EXPORT void d4rSimOfferTwin(usize code_size, u8* twin, usize twin_size) {
  offer = {code_size, {twin, twin_size}};
}

// The device

EXPORT const char* hipGetErrorString(Status status) { return status ? last_error : "no error"; }
EXPORT Status hipInit(u32) { return gpu.architecture[0] ? success : fail(no_device, "no GPU is simulated"); }
EXPORT Status hipGetDeviceCount(int* count) {
  *count = 1;
  return success;
}
EXPORT Status hipSetDevice(int number) {
  return number == 0 ? success : fail(invalid_value, "no such device");
}
EXPORT Status hipDeviceSynchronize() { return Stream::advance_all(true); }
EXPORT Status hipDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 1;
  *greatest = -1;
  return success;
}

EXPORT Status hipGetDevicePropertiesR0600(DeviceProperties* properties, int) {
  *properties = {"simulator", {}, {}, {}};
  memcpy(properties->architecture, gpu.architecture, sizeof gpu.architecture);
  return success;
}

// Modules

EXPORT Status hipModuleLoadData(Module** module, u8* code) {
  const auto offered = offer;
  offer = {};
  if (!offered.twin.start) return fail(invalid_image, "the code object has no twin");
  if (Status status = create(module)) return status;
  const Status status = (*module)->load({code, offered.code_size}, offered.twin);
  if (status) (*module)->unload();
  return status;
}

EXPORT Status hipModuleUnload(Module* module) {
  if (!Module::is_live(module)) return bad_handle();
  module->unload();
  return success;
}

EXPORT Status hipModuleGetFunction(Function** function, Module* module, const char* name) {
  return Module::is_live(module) ? module->find_function(function, name) : bad_handle();
}

EXPORT Status hipModuleGetGlobal(void** address, usize* size, Module* module, const char* name) {
  if (!Module::is_live(module)) return bad_handle();
  const elf::Symbol* symbol = module->twin.find(elf::VARIABLE, name);
  if (!symbol) return fail(not_found, "the module has no variable %s", name);
  *address = module->address_of(*symbol);
  *size = symbol->size;
  return success;
}

EXPORT Status hipModuleLaunchKernel(Function* function, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x,
                                    u32 block_y, u32 block_z, u32 dynamic_lds, Stream* stream,
                                    void** arguments, void**) {
  if (!Function::is_live(function) || !Stream::is_live(stream)) return bad_handle();
  const double items = double(block_x) * block_y * block_z;
  if (!grid_x || !grid_y || !grid_z || items < 1 || items > MAX_ITEMS || dynamic_lds)
    return fail(invalid_configuration, "%s has an empty grid or an impossible workgroup", function->name);
  Task task = {.function = function};
  task.launch = {function->name, function->entry, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, {}};
  memcpy(&task.launch.arguments, arguments[0], function->argument_size);
  return (stream->capturing ? stream->captured : stream->queued).push(task);
}
