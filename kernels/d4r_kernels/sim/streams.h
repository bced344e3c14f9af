// Streams, events and graphs. Queued work runs only when the caller waits or polls, so code that
// forgets to wait reads stale memory every time, and not just now and then.
#pragma once
#include "modules.h"

namespace sim {

struct Event : Registered<Event> {
  u32 pending;  // records that are queued and not yet reached
  bool recorded;
  double milliseconds;
};

// Records `event` if there is one, and otherwise launches `function`.
struct Task {
  Task* next;
  Event* event;
  Function* function;
  Launch launch;

  Status run() const {
    if (event) {
      if (!Event::is_live(event)) return success;
      event->pending--;
      event->milliseconds = host::milliseconds();
      return success;
    }
    return Function::is_live(function) ? run_launch(launch)
                                       : fail(launch_failure, "the kernel's module is unloaded");
  }
};

struct Queue {
  Task *first, *last;

  Status push(const Task& task) {
    Task* copy = static_cast<Task*>(calloc(1, sizeof task));
    if (!copy) return no_memory();
    *copy = task;
    copy->next = nullptr;
    if (first)
      last->next = copy;
    else
      first = copy;
    last = copy;
    return success;
  }

  Status push_all(const Queue& other) {
    for (const Task* task = other.first; task; task = task->next)
      if (Status status = push(*task)) return status;
    return success;
  }

  void pop() {
    Task* task = first;
    first = task->next;
    free(task);
  }

  void clear() {
    while (first) pop();
  }
};

struct Graph : Registered<Graph> {
  Queue tasks;
};

struct GraphExec : Registered<GraphExec> {
  Queue tasks;
};

struct Stream : Registered<Stream> {
  Queue queued, captured;
  bool capturing;

  // Runs the next task. A fault drops the launches behind it.
  Status step() {
    const Status status = queued.first->run();
    queued.pop();
    for (; status && queued.first; queued.pop())
      if (queued.first->event) queued.first->run();
    return status;
  }

  Status drain() {
    if (capturing) return fail(stream_capture_unsupported, "the stream is being captured");
    while (queued.first)
      if (Status status = step()) return status;
    return success;
  }

  // Gives every stream one step, or as many as it needs.
  static Status advance_all(bool to_the_end) {
    for (Stream* stream = first; stream; stream = stream->next) {
      if (!stream->queued.first) continue;
      if (Status status = to_the_end ? stream->drain() : stream->step()) return status;
    }
    return success;
  }
};

}  // namespace sim
