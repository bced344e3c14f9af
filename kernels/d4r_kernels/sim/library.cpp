// The simulator: the HIP calls that the runtime uses, and a few of its own. It is not thread-safe.
#include "streams.h"

#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C" __attribute__((visibility("default")))
#endif

using namespace sim;

namespace {

constexpr usize GAP = 1 << 17;  // left unused after each allocation, so an overrun cannot reach the next

struct DeviceProperties {
    char name[256];
    u8 others[904];
    char architecture[256];
    u8 rest[56];
};

struct MemoryHandle {
    int type;
    u64 handle, name, size;
};

struct BufferRange {
    u64 offset, size;
};

struct Import : Registered<Import> {
    Range mapping;
    u64 handle;
};

struct {
    usize code_size;
    Range twin;
} offer;

template <class T> Status create(T** handle) { return (*handle = T::create()) ? success : no_memory(); }

Status copy(void* to, const void* from, const void* on_device, usize size) {
    if (!Allocation::holding(on_device, size)) return fail(invalid_value, "the copy leaves its allocation");
    memcpy(to, from, size);
    return success;
}

template <class T> Status destroy_graph(T* graph) {
    if (!T::is_live(graph)) return bad_handle();
    graph->tasks.clear();
    graph->destroy();
    return success;
}

}  // namespace

// The simulator's own calls

EXPORT SIM_ANY_PROCESSOR int d4rSimProcessorWillDo() { return host::processor_will_do(); }
EXPORT u64 d4rSimLiveObjects() { return live_objects; }
EXPORT u64 d4rSimMatrixInstructions() { return matrix_instructions; }

EXPORT void d4rSimSetGpu(const char* architecture, u32 elf_machine) {
    gpu = {{}, elf_machine};
    for (usize i = 0; architecture[i] && i + 1 < sizeof gpu.architecture; i++) gpu.architecture[i] = architecture[i];
}

EXPORT void d4rSimConfigure(u32 threads, u64 seed, int check_races) {
    settings = {threads < MAX_THREADS ? threads : MAX_THREADS, seed, check_races != 0};
}

// Gives the next hipModuleLoadData the size of its code object, and that object's twin.
EXPORT void d4rSimOfferTwin(usize code_size, u8* twin, usize twin_size) { offer = {code_size, {twin, twin_size}}; }

// The device

EXPORT const char* hipGetErrorString(Status status) { return status ? last_error : "no error"; }
EXPORT Status hipInit(u32) { return gpu.architecture[0] ? success : fail(no_device, "no GPU is simulated"); }
EXPORT Status hipGetDeviceCount(int* count) { return *count = 1, success; }
EXPORT Status hipSetDevice(int number) { return number == 0 ? success : fail(invalid_value, "no such device"); }
EXPORT Status hipDeviceSynchronize() { return Stream::advance_all(true); }
EXPORT Status hipDeviceGetStreamPriorityRange(int* least, int* greatest) { return *least = 1, *greatest = -1, success; }

EXPORT Status hipGetDevicePropertiesR0600(DeviceProperties* properties, int) {
    *properties = {"simulator", {}, {}, {}};
    memcpy(properties->architecture, gpu.architecture, sizeof gpu.architecture);
    return success;
}

// Memory

EXPORT Status hipMalloc(void** address, usize size) {
    if (!(*address = host::map(size + GAP))) return no_memory();
    memset(*address, POISON, size);
    return Allocation::add(Allocation::device, *address, size) ? success : no_memory();
}

EXPORT Status hipFree(void* address) {
    Allocation* allocation = Allocation::find([=](const Allocation& each) { return each.range.start == address; });
    if (!allocation || allocation->origin == Allocation::module) return fail(invalid_value, "not an allocation");
    if (allocation->origin == Allocation::device) host::unmap(address, allocation->range.size + GAP);
    allocation->destroy();
    return success;
}

EXPORT Status hipMemcpyHtoD(void* to, const void* from, usize size) { return copy(to, from, to, size); }
EXPORT Status hipMemcpyDtoH(void* to, const void* from, usize size) { return copy(to, from, from, size); }

EXPORT Status hipMemsetD8(void* address, u8 byte, usize size) {
    if (!Allocation::holding(address, size)) return fail(invalid_value, "the fill leaves its allocation");
    memset(address, byte, size);
    return success;
}

EXPORT Status hipImportExternalMemory(Import** import, const MemoryHandle* memory) {
    if (memory->type != host::SHARED_HANDLE_TYPE) return fail(invalid_value, "this system has no such handle type");
    void* start = host::map_shared(memory->handle, memory->size);
    if (!start) return fail(invalid_value, "the handle is not shared memory of that size");
    if (Status status = create(import)) return status;
    (*import)->mapping = {static_cast<u8*>(start), memory->size};
    (*import)->handle = memory->handle;
    return success;
}

EXPORT Status hipExternalMemoryGetMappedBuffer(void** address, Import* import, const BufferRange* buffer) {
    if (!Import::is_live(import)) return bad_handle();
    *address = import->mapping.start + buffer->offset;
    if (!import->mapping.holds(*address, buffer->size)) return fail(invalid_value, "the buffer leaves the memory");
    return Allocation::add(Allocation::imported, *address, buffer->size) ? success : no_memory();
}

// The import's buffers go with it.
EXPORT Status hipDestroyExternalMemory(Import* import) {
    if (!Import::is_live(import)) return bad_handle();
    auto is_its_buffer = [=](const Allocation& each) { return import->mapping.holds(each.range.start, 1); };
    while (Allocation* buffer = Allocation::find(is_its_buffer)) buffer->destroy();
    host::unmap_shared(import->mapping.start, import->mapping.size, import->handle);
    import->destroy();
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

EXPORT Status hipModuleUnload(Module* module) { return Module::is_live(module) ? (module->unload(), success) : bad_handle(); }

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

EXPORT Status hipModuleLaunchKernel(Function* function, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x, u32 block_y,
                                    u32 block_z, u32 dynamic_lds, Stream* stream, void** arguments, void**) {
    if (!Function::is_live(function) || !Stream::is_live(stream)) return bad_handle();
    const double items = double(block_x) * block_y * block_z;
    if (!grid_x || !grid_y || !grid_z || items < 1 || items > MAX_ITEMS || dynamic_lds)
        return fail(invalid_configuration, "%s has an empty grid or an impossible workgroup", function->name);
    Task task = {.function = function};
    task.launch = {function->name, function->entry, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, {}};
    memcpy(&task.launch.arguments, arguments[0], function->argument_size);
    return (stream->capturing ? stream->captured : stream->queued).push(task);
}

// Streams and events

EXPORT Status hipStreamCreateWithPriority(Stream** stream, u32, int) { return create(stream); }
EXPORT Status hipStreamSynchronize(Stream* stream) { return Stream::is_live(stream) ? stream->drain() : bad_handle(); }

EXPORT Status hipStreamDestroy(Stream* stream) {
    if (!Stream::is_live(stream)) return bad_handle();
    stream->queued.clear();
    stream->captured.clear();
    stream->destroy();
    return success;
}

EXPORT Status hipEventCreateWithFlags(Event** event, u32) { return create(event); }
EXPORT Status hipEventDestroy(Event* event) { return Event::is_live(event) ? (event->destroy(), success) : bad_handle(); }

EXPORT Status hipEventRecord(Event* event, Stream* stream) {
    if (!Event::is_live(event) || !Stream::is_live(stream)) return bad_handle();
    if (stream->capturing) return fail(stream_capture_unsupported, "the stream is being captured");
    event->pending++;
    event->recorded = true;
    return stream->queued.push({.event = event});
}

EXPORT Status hipEventQuery(Event* event) {
    if (!Event::is_live(event)) return bad_handle();
    if (event->pending)
        if (Status status = Stream::advance_all(false)) return status;
    return event->pending ? fail(not_ready, "the event has not been reached") : success;
}

EXPORT Status hipEventElapsedTime(float* milliseconds, Event* start, Event* stop) {
    if (!Event::is_live(start) || !Event::is_live(stop)) return bad_handle();
    if (!start->recorded || !stop->recorded) return fail(invalid_handle, "the event was never recorded");
    if (start->pending || stop->pending) return fail(not_ready, "the event has not been reached");
    *milliseconds = float(stop->milliseconds - start->milliseconds);
    return success;
}

// Graphs

EXPORT Status hipStreamBeginCapture(Stream* stream, int) {
    if (!Stream::is_live(stream)) return bad_handle();
    if (stream->capturing) return fail(illegal_state, "the stream is already being captured");
    stream->capturing = true;
    return success;
}

EXPORT Status hipStreamEndCapture(Stream* stream, Graph** graph) {
    if (!Stream::is_live(stream)) return bad_handle();
    if (!stream->capturing) return fail(illegal_state, "the stream is not being captured");
    stream->capturing = false;
    if (Status status = create(graph)) return status;
    (*graph)->tasks = stream->captured;
    stream->captured = {};
    return success;
}

EXPORT Status hipGraphInstantiateWithFlags(GraphExec** executable, Graph* graph, u64) {
    if (!Graph::is_live(graph)) return bad_handle();
    if (Status status = create(executable)) return status;
    return (*executable)->tasks.push_all(graph->tasks);
}

EXPORT Status hipGraphUpload(GraphExec* graph, Stream* stream) {
    return GraphExec::is_live(graph) && Stream::is_live(stream) ? success : bad_handle();
}

EXPORT Status hipGraphLaunch(GraphExec* graph, Stream* stream) {
    return GraphExec::is_live(graph) && Stream::is_live(stream) ? stream->queued.push_all(graph->tasks) : bad_handle();
}

EXPORT Status hipGraphDestroy(Graph* graph) { return destroy_graph(graph); }
EXPORT Status hipGraphExecDestroy(GraphExec* graph) { return destroy_graph(graph); }
