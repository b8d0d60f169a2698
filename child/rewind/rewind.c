// The life of a rewinding worker. All that is not the program runs on a stack of
// its own, so the program's stack can be restored like any other memory.
#include "child/rewind/files.h"
#include "child/rewind/memory.h"
#include "child/rewind/process.h"
#include "child/rewind/start_up.h"

#include <sys/wait.h>

#define SERVICE_STACK_SIZE KIB(256)

static struct service {
  u8 stack[SERVICE_STACK_SIZE];
  void *program[RESUME_POINT_WORDS];
  struct float_control float_control;
  bool is_finding; // and not a signal, if the input has crashed
} *service;

_Noreturn static void run_program(void) {
  threads_invite();
  float_control_restore(&service->float_control);
  resume_point_jump(service->program);
}

_Noreturn static void run_next_input(void) {
  await_input();
  input_begin();
  start_up_begin();
  run_program();
}

_Noreturn static void begin_service(void (*become_worker)(void)) {
  pages_reserve();
  spares_snapshot();
  journal_snapshot();
  descriptors_snapshot();
  channels_snapshot();
  memory_file_snapshot();
  process_snapshot();
  limits_snapshot();
  threads_snapshot();
  start_up_snapshot();
  bool possible = pages_snapshot();
  become_worker();
  if (!start_up_adopt())
    run_next_input();
  crashes_adopt();
  process_adopt();
  threads_adopt();
  if (early.has_high_descriptors)
    block->run.give_up = GIVE_UP_DESCRIPTORS;
  else if (!possible || !pages_adopt() || !trap_arm())
    block->run.give_up = GIVE_UP_UNSUPPORTED;
  run_next_input();
}

__attribute__((noinline)) void rewind_from_here(void (*become_worker)(void)) {
  service = reserve_kept(sizeof *service);
  float_control_save(&service->float_control);
  if (!resume_point_save(service->program))
    call_on_stack((uptr)become_worker, begin_service, service->stack + SERVICE_STACK_SIZE);
}

_Noreturn static void snapshot_again(void) {
  if (!channels_hold()) {
    block->late.no_channels = true;
    stop_rewinding(GIVE_UP_DESCRIPTORS);
    run_program();
  }
  descriptors_snapshot();
  limits_snapshot();
  clocks_snapshot();
  process_adopt();
  bool possible = pages_snapshot_again();
  journal_snapshot();
  start_up_save();
  if (!possible)
    stop_rewinding(GIVE_UP_MAPPING);
  run_program();
}

__attribute__((noinline)) void rewind_from_here_again(void) {
  journal_make_real();
  early_note_positions();
  runtime_snapshot_again();
  float_control_save(&service->float_control);
  if (!resume_point_save(service->program))
    call_on_stack(0, snapshot_again, service->stack + SERVICE_STACK_SIZE);
}

bool rewind_takes_input(void) {
  if (!trap_is_armed())
    return false;
  memory_file_begin();
  return true;
}

// A worker that cannot go on ends as its input has.
static void end_with(int status) {
  if (WIFSIGNALED(status) && service->is_finding)
    end_run(CAUSE_FINDING);
  if (WIFSIGNALED(status))
    die_of(WTERMSIG(status));
  SYS(exit_group, WEXITSTATUS(status));
}

// The answer comes after the work, so that its cost falls on this input and not on the next.
_Noreturn static void finish_input(int status) {
  struct rusage usage = {0};
  SYS(getrusage, RUSAGE_SELF, &usage);
  note_usage(&usage);
  limits_undo();
  if (!children_are_gone()) {
    stop_rewinding(GIVE_UP_FORK);
    end_with(status);
  }
  start_up_end(0);
  process_undo();
  memory_file_undo();
  descriptors_undo(!is_single_threaded());
  bool drained = channels_undo();
  block->late.no_channels |= !drained;
  spares_undo(usage.ru_minflt + usage.ru_majflt);
  journal_undo();
  patch_waiting_sites();
  edges_resume();
  if (block->run.cause != CAUSE_NONE || !start_up_stands() || !heap_undo() ||
      !pages_restore(usage.ru_minflt + usage.ru_majflt))
    end_with(status);
  heap_restored();
  block->run.rewound++;
  block->run.duplicate = WIFSIGNALED(status);
  answer(status);
  run_next_input();
}

void rewind_at_exit(int code) {
  // First, so that none of the program's handlers runs on our stack.
  process_block_signals();
  call_on_stack((code & 0xff) << 8, finish_input, service->stack + SERVICE_STACK_SIZE);
}

void rewind_at_crash(int signal, bool is_finding) {
  service->is_finding = is_finding;
  process_block_signals();
  call_on_stack(signal, finish_input, service->stack + SERVICE_STACK_SIZE);
}
