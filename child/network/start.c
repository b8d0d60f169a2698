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

static void before_exit(void) {
  if (!is_main_process())
    return;
  if (!net->client.target)
    fail_unbound("exits");
  client_finish();
}

void network_start(void) {
  if (!*block->socket.name)
    return;
  if (sharing_start()) {
    client_start();
    replies_start();
  }
  const struct redirect *const all[] = {socket_redirects, descriptor_redirects, address_redirects,
                                        option_redirects, receive_redirects,    send_redirects,
                                        poll_redirects,   sleep_redirects,      task_redirects};
  for (uptr i = 0; i < COUNT_OF(all); i++)
    redirect_all(all[i]);
  atexit(before_exit);
}
