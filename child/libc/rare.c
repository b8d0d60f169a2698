// Replacements for the functions that no program calls in its inner loop. The tables at the end say what each touches.
#include "child/libc/checks.h"
#include "child/replace/hooks.h"

#include <argp.h>
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <mntent.h>
#include <net/if.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <regex.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <termios.h>
#include <utmpx.h>
#include <wordexp.h>

#ifndef UNCHECKED
// Inlining the checks would only make the runtime slower to compile.
#pragma clang attribute push(__attribute__((minsize)), apply_to = function)

// A 32-bit guest's runtime is compiled with the 64-bit forms of such types, and serves programs that use either.
#define SMALL_FORM(type, size_in_32_bits) (sizeof(long) == 4 ? (size_in_32_bits) : sizeof(type))

static void check_texts(const char *self, char *const *list, uptr limit) {
  for (uptr i = 0; list && i < limit; i++) {
    READS(list + i, sizeof *list);
    if (!list[i])
      break;
    READS_TEXT(list[i]);
  }
}

void check_spawn(const char *self, const int *pid, const char *path, char *const argv[], char *const envp[]) {
  WRITES_ONE(pid);
  READS_PATH(path);
  check_texts(self, argv, NO_LIMIT);
  check_texts(self, envp, NO_LIMIT);
}

void check_library_path(const char *path) {
  const char *self = "dlopen";
  READS_PATH(path);
}

// getpwnam_r and its like put an entry's strings and lists into the caller's buffer. This is how far those reach.
struct extent {
  uptr begin, room, used;
};

static void reach(struct extent *e, const void *piece, uptr size) {
  if (piece && (uptr)piece - e->begin < e->room)
    e->used = larger(e->used, (uptr)piece - e->begin + size);
}

static void reach_text(struct extent *e, const char *text) { reach(e, text, text ? text_bytes(text, 1, NO_LIMIT) : 0); }

// The items are strings if their size is 0.
static void reach_list(struct extent *e, char *const *list, uptr item_size) {
  uptr count = list_length(list);
  reach(e, list, (count + 1) * sizeof *list);
  for (uptr i = 0; i < count; i++)
    item_size ? reach(e, list[i], item_size) : reach_text(e, list[i]);
}

static void reach_passwd(struct extent *e, const struct passwd *p) {
  const char *texts[] = {p->pw_name, p->pw_passwd, p->pw_gecos, p->pw_dir, p->pw_shell};
  for (uptr i = 0; i < COUNT_OF(texts); i++)
    reach_text(e, texts[i]);
}

static void reach_mntent(struct extent *e, const struct mntent *m) {
  const char *texts[] = {m->mnt_fsname, m->mnt_dir, m->mnt_type, m->mnt_opts};
  for (uptr i = 0; i < COUNT_OF(texts); i++)
    reach_text(e, texts[i]);
}

static void reach_group(struct extent *e, const struct group *g) {
  reach_text(e, g->gr_name);
  reach_text(e, g->gr_passwd);
  reach_list(e, g->gr_mem, 0);
}

static void reach_hostent(struct extent *e, const struct hostent *h) {
  reach_text(e, h->h_name);
  reach_list(e, h->h_aliases, 0);
  reach_list(e, h->h_addr_list, h->h_length);
}

static void reach_protoent(struct extent *e, const struct protoent *p) {
  reach_text(e, p->p_name);
  reach_list(e, p->p_aliases, 0);
}

static void reach_servent(struct extent *e, const struct servent *s) {
  reach_text(e, s->s_name);
  reach_text(e, s->s_proto);
  reach_list(e, s->s_aliases, 0);
}

// A caller may give the size of a sockaddr_storage for any address.
static void check_socket_address(const char *self, const struct sockaddr *address, uptr size) {
  if (!address || size < sizeof address->sa_family)
    return;
  READS(address, sizeof address->sa_family);
  int family = address->sa_family;
  READS(address, smaller(size, family == AF_INET6  ? sizeof(struct sockaddr_in6)
                               : family == AF_INET ? offsetof(struct sockaddr_in, sin_zero)
                                                   : 0));
}

// The data of capget and capset is one set of three words in the first version, and two sets in the later ones.
static uptr capabilities_size(const u32 *header) { return sizeof(u32[3]) * (header && *header == 0x19980330 ? 1 : 2); }

#include "child/libc/files.def"
#include "child/libc/libraries.def"
#include "child/libc/lookups.def"
#include "child/libc/processes.def"
#include "child/libc/text.def"

// The kernel cuts each sender's name to the room that there was, and overwrites that number with the name's whole size.
REPLACE(int, recvmmsg, (int fd, struct mmsghdr *batch, u32 count, int flags, struct timespec *timeout)) {
  const char *self = "recvmmsg";
  u8 name_rooms[UIO_MAXIOV];
  int known = batch ? (int)smaller(count, UIO_MAXIOV) : 0;
  WRITES_ONE(timeout);
  for (int i = 0; i < known; i++)
    name_rooms[i] = smaller(batch[i].msg_hdr.msg_namelen, sizeof(struct sockaddr_storage));
  int received = REAL(recvmmsg)(fd, batch, count, flags, timeout);
  for (int i = 0; i < known && i < received; i++) {
    WRITES(batch + i, sizeof *batch);
    check_received(self, &batch[i].msg_hdr, name_rooms[i], batch[i].msg_len);
  }
  return received;
}

REPLACE(int, sendmmsg, (int fd, struct mmsghdr *batch, u32 count, int flags)) {
  const char *self = "sendmmsg";
  int sent = REAL(sendmmsg)(fd, batch, count, flags);
  for (int i = 0; i < sent; i++) {
    WRITES(&batch[i].msg_len, sizeof batch[i].msg_len);
    check_sent(self, &batch[i].msg_hdr, batch[i].msg_len);
  }
  return sent;
}

#ifdef ALONE // elsewhere, child/identity replaces it
REPLACE(void *, dlopen, (const char *path, int flags)) {
  check_library_path(path);
  // The loader searches the folders of whoever calls it.
  __attribute__((musttail)) return REAL(dlopen)(path, flags);
}
#endif

#pragma clang attribute pop
#endif
