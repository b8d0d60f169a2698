// The life of a rewinding child. All that is not the program runs on a stack of
// its own, so the program's stack can be restored like any other memory.
#include "child/rewind/files.h"
#include "child/rewind/memory.h"
#include "child/rewind/process.h"
#include "child/rewind/start_up.h"

#include <sys/wait.h>

#define SERVICE_STACK_SIZE KIB(256)

static NOT_REWOUND struct service {
  u8 stack[SERVICE_STACK_SIZE];
  void *program[RESUME_POINT_WORDS];
  struct float_control float_control;
  bool is_finding; // and not a signal, if the input has crashed
} *service;

enum stage {
  SAVE = 1,      // in the template, once
  ADOPT = 2,     // in each new child
  SAVE_LATE = 4, // in a child, at the end of the program's start-up
  UNDO = 8,      // after each input
  GIVE_UP = 16,  // in a child that will not be rewound: what was only pretended has to happen after all
};

// All that a rewind saves and undoes, in the one order that every stage follows. The stage is a constant, so each
// caller gets only its own lines. Returns false if the child cannot be rewound.
// clang-format off
#define AT(stages) if (stage & (stages))
INLINE bool each_part(enum stage stage, const struct rusage *usage) {
  bool saved = true;
  long faults = stage == UNDO ? usage->ru_minflt + usage->ru_majflt : 0;
  // First, because the program's limits on files and memory would hinder the rest.
  AT(SAVE | SAVE_LATE)  limits_snapshot();
  AT(UNDO)              limits_undo();
  AT(GIVE_UP)           limits_make_real();
  // A live subprocess ends the child, which is then to leave its descriptors as an ordinary process would.
  AT(UNDO)              if (!children_are_gone()) return stop_rewinding(GIVE_UP_FORK), false;
  // Before the journal, which unmaps the mutex.
  AT(UNDO)              if (threads_hold_shared_lock()) return stop_rewinding(GIVE_UP_LOCK), false;
  // Before the process, which saves these signal handlers along with the program's.
  AT(ADOPT)             crashes_adopt();
  // Its timers stop before the slow parts. It is saved in the child, since the template has other signal settings.
  AT(SAVE)              process_snapshot();
  AT(ADOPT | SAVE_LATE) process_adopt();
  AT(UNDO)              process_undo();
  // Before the descriptors, because making the file real opens some.
  AT(SAVE)              memory_file_snapshot();
  AT(UNDO)              memory_file_undo();
  AT(GIVE_UP)           memory_file_make_real();

  AT(SAVE | SAVE_LATE)  descriptors_snapshot();
  AT(UNDO)              descriptors_undo(!is_single_threaded());
  AT(GIVE_UP)           descriptors_make_real();
  // After the descriptors: those that the input made have to be closed, and so out of every epoll set.
  AT(SAVE)              channels_snapshot();
  AT(UNDO)              block->late.no_channels |= !channels_undo();
  // Before the journal, which takes over the stacks that are not worth keeping.
  AT(SAVE)              spares_snapshot();
  AT(UNDO)              spares_undo(faults);
  // Before the pages, which have to be mapped and writable again.
  AT(SAVE)              journal_snapshot();
  AT(UNDO)              journal_undo();
  AT(GIVE_UP)           journal_make_real();
  // After the descriptors and the journal, so that the input has no file open or mapped. Before the pages, since it
  // keeps its state in ordinary globals.
  AT(SAVE_LATE)         if (!files_ask(FILES_SAVE, rewind_take_file_changes())) return false;
  AT(UNDO)              if (!files_ask(FILES_UNDO, rewind_take_file_changes())) return stop_rewinding(GIVE_UP_FILES), false;
  // Anywhere. By the time of UNDO the other threads have been ended or parked, so code can be patched.
  AT(SAVE)              threads_snapshot();
  AT(ADOPT)             threads_adopt();
  AT(UNDO)              patch_waiting_sites();
  // Before the pages, because these three keep their state in ordinary globals.
  AT(SAVE_LATE)         clocks_snapshot();
  AT(UNDO)              edges_resume();
  AT(SAVE)              cpu_time_snapshot();
  AT(ADOPT)             cpu_time_adopt();
  AT(SAVE_LATE)         cpu_time_save();
  AT(UNDO)              if (!cpu_time_undo(usage)) return false;
  // After the channels, whose failure rules a late snapshot out. A run that the runtime has ended is not rewound.
  AT(SAVE)              start_up_snapshot();
  AT(UNDO)              start_up_end(GIVE_UP_NONE);
  AT(UNDO)              if (block->run.cause != CAUSE_NONE || !start_up_stands()) return false;
  // Before the pages, because the allocator's records tell what to poison again.
  AT(UNDO)              if (!heap_undo()) return false;
  // The pages hold every ordinary global, and all of the above must have reserved what is NOT_REWOUND.
  AT(SAVE)              saved = pages_snapshot();
  AT(SAVE_LATE)         saved = pages_snapshot_again();
  AT(UNDO)              if (!pages_restore(faults)) return false;
  // After the pages. Their copy is a new mapping, which the journal must forget, or it would unmap it.
  AT(SAVE_LATE)         journal_snapshot();
  // After the pages, which have brought back the old size of a heap that stays committed.
  AT(UNDO)              heap_restored();
  // Last, because the input's clock starts here.
  AT(SAVE_LATE)         start_up_save();
  return saved;
}
// clang-format on

_Noreturn static void run_program(void) {
  threads_invite();
  float_control_restore(&service->float_control);
  resume_point_jump(service->program);
}

_Noreturn static void run_next_input(void) {
  start_up_await_input();
  input_begin();
  start_up_begin();
  run_program();
}

_Noreturn static void begin_service(void (*become_child)(void)) {
  bool possible = each_part(SAVE, 0);
  become_child();
  if (!start_up_adopt())
    run_next_input();
  each_part(ADOPT, 0);
  if (early.has_high_descriptors)
    block->run.give_up = GIVE_UP_DESCRIPTORS;
  else if (!possible || !pages_adopt() || !trap_arm())
    block->run.give_up = GIVE_UP_UNSUPPORTED;
  run_next_input();
}

__attribute__((noinline)) void rewind_from_here(void (*become_child)(void)) {
  service = reserve_not_rewound(sizeof *service);
  float_control_save(&service->float_control);
  if (!resume_point_save(service->program))
    call_on_stack((uptr)become_child, begin_service, service->stack + SERVICE_STACK_SIZE);
}

_Noreturn static void snapshot_again(void) {
  if (!channels_hold()) {
    block->late.no_channels = true;
    stop_rewinding(GIVE_UP_DESCRIPTORS);
    run_program();
  }
  if (!each_part(SAVE_LATE, 0))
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

void stop_rewinding(u32 reason) {
  block->run.give_up = reason;
  each_part(GIVE_UP, 0);
  start_up_end(reason);
  // Under an emulator, a thread cannot be cancelled in a stub.
  trap_disarm(reason == GIVE_UP_THREADS && !host.follows_spawns);
}

// A child that cannot go on ends as its input has.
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
  if (!each_part(UNDO, &usage))
    end_with(status);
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
