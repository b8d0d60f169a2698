// Patches libc's functions to use fake sockets, if the user has named a socket.
#include "child/network/network.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

long call_cancellably(long number, long a, long b, long c, long d, long e, long f) {
  int old;
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &old); // NOLINT(cert-pos47-c): only the call lies between
  long result = syscall(number, a, b, c, d, e, f);
  pthread_setcanceltype(old, 0);
  return result;
}

// Before glibc 2.34, its library for threads has some of these functions once more.
static void redirect_all(const struct redirect *all) {
  const char *const libraries[] = {"libc.so.6", "libpthread.so.0"};
  for (uptr i = 0; i < COUNT_OF(libraries); i++) {
    void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
    for (const struct redirect *d = all; library && d->name; d++) {
      void *original = dlsym(library, d->name);
      if (original && !write_patch(far_jump(original, d->function)))
        fail("cannot keep the program off the network: allow it to change its own code");
    }
  }
  dlerror();
}

static bool is_forked;

static void note_fork(void) {
  is_forked = true;
  idle_forget_others();
}

static void check_bound(void) {
  if (!client.target && !is_forked)
    fail_unbound("exits");
}

void network_start(void) {
  if (!*block->socket.name)
    return;
  client_start();
  redirect_all(socket_redirects);
  redirect_all(transfer_redirects);
  redirect_all(wait_redirects);
  pthread_atfork(0, 0, note_fork);
  atexit(check_bound);
}
