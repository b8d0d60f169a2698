// QEMU 7 enters a signal handler with a misaligned stack. glibc installs its handler for pthread_cancel without our
// sigaction, which would align it, so a cancelled thread would crash in the unwinder.
#include "child/replace/replace.h"

#include <pthread.h>

#define GLIBC_CANCEL_SIGNAL 32

static struct kernel_action glibcs_cancel;
static pthread_mutex_t decoys_wait = PTHREAD_MUTEX_INITIALIZER;

HANDLER static void on_cancelled(int signal, siginfo_t *info, void *context) {
  ((void (*)(int, siginfo_t *, void *))glibcs_cancel.handler)(signal, info, context);
}

static void *decoy(void *unused) {
  pthread_mutex_lock(&decoys_wait);
  return unused;
}

static void align_cancellation(void);

REPLACE(int, pthread_cancel, (pthread_t thread)) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!is_single_threaded())
    pthread_once(&once, align_cancellation);
  return REAL(pthread_cancel)(thread);
}

// glibc installs its handler when it first cancels a thread. So one goes first that meets no point of cancellation.
static void align_cancellation(void) {
  __typeof__(pthread_create) *create = find_in_libc("pthread_create");
  pthread_t thread;
  pthread_mutex_lock(&decoys_wait);
  if (create(&thread, 0, decoy, 0) == 0) {
    REAL(pthread_cancel)(thread);
    pthread_detach(thread);
  }
  pthread_mutex_unlock(&decoys_wait);
  if (SYS(rt_sigaction, GLIBC_CANCEL_SIGNAL, 0, &glibcs_cancel, 8) == 0 && glibcs_cancel.handler >= PAGE)
    install_handler(GLIBC_CANCEL_SIGNAL, on_cancelled, glibcs_cancel.flags, 0);
}
