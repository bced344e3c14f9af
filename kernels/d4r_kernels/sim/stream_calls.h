// HIP's calls for streams, events and graphs.
#pragma once
#include "streams.h"

namespace sim {

template <class T>
Status destroy_graph(T* graph) {
  if (!T::is_live(graph)) return bad_handle();
  graph->tasks.clear();
  graph->destroy();
  return success;
}

EXPORT Status hipStreamCreateWithPriority(Stream** stream, u32, int) { return create(stream); }
EXPORT Status hipStreamSynchronize(Stream* stream) {
  return Stream::is_live(stream) ? stream->drain() : bad_handle();
}

EXPORT Status hipStreamDestroy(Stream* stream) {
  if (!Stream::is_live(stream)) return bad_handle();
  stream->queued.clear();
  stream->captured.clear();
  stream->destroy();
  return success;
}

EXPORT Status hipEventCreateWithFlags(Event** event, u32) { return create(event); }
EXPORT Status hipEventDestroy(Event* event) {
  if (!Event::is_live(event)) return bad_handle();
  event->destroy();
  return success;
}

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
  return GraphExec::is_live(graph) && Stream::is_live(stream) ? stream->queued.push_all(graph->tasks)
                                                              : bad_handle();
}

EXPORT Status hipGraphDestroy(Graph* graph) { return destroy_graph(graph); }
EXPORT Status hipGraphExecDestroy(GraphExec* graph) { return destroy_graph(graph); }

}  // namespace sim
