// The network's state lies in the control block, so that all processes of an input share it: none sends a message that
// another has sent. No fork or rewind restores that memory, so each input begins with a copy of the snapshot's.
#include "child/network/network.h"

#include <pthread.h>
#include <sys/wait.h>

static_assert(sizeof(struct network) <= sizeof block->socket.network, "abi.Socket.Network is too small");

NOT_REWOUND struct network *net;
// A template works on this itself, since another template's input may be using the control block.
static struct network *network_at_snapshot;
static bool is_forked;

static void copy_network(struct network *to, const struct network *from) {
  copy_bytes(to, from, offsetof(struct network, sockets) + from->socket_count * sizeof *from->sockets);
  copy_bytes(to->waiters, from->waiters, from->waiter_count * sizeof *from->waiters);
}

// Entries beyond the counts must be empty, because threads claim them without a lock.
static void clear_network(struct network *n) {
  set_bytes(n->waiters, 0, smaller(n->waiter_count, MAX_WAITERS) * sizeof *n->waiters);
  set_bytes(n, 0, offsetof(struct network, sockets) + smaller(n->socket_count, MAX_FAKE_SOCKETS) * sizeof *n->sockets);
}

static void note_fork(void) {
  net->has_forked = true;
  // A change of user hides from a server's processes where the others sleep.
  if (CALL(prctl, PR_GET_DUMPABLE) != 1)
    CALL(prctl, PR_SET_DUMPABLE, 1);
}

static void note_being_forked(void) { is_forked = true; }

bool sharing_start(void) {
  int pid = (int)SYS(getpid, 0);
  pthread_atfork(note_fork, 0, note_being_forked);
  net = (struct network *)block->socket.network;
  if (!template_to_be && pid != (block->options.serve ? mailbox->child : net->reaper)) {
    is_forked = net->has_forked = true;
    return false;
  }
  int reaper = template_to_be ? pid : net->reaper;
  if (block->options.serve && template_to_be)
    net = network_at_snapshot = reserve(0, sizeof *net, PROT_READ | PROT_WRITE);
  clear_network(net);
  net->reaper = reaper;
  // There is no template to adopt orphans, and only among our descendants can they be found.
  if (!block->options.serve)
    HOST_SYS(prctl, PR_SET_CHILD_SUBREAPER, 1);
  return true;
}

void network_snapshot(void) {
  if (network_at_snapshot && net != network_at_snapshot)
    copy_network(network_at_snapshot, net);
}

void network_begin_input(void) {
  // The rounds of a harness's loop share one process, and so its sockets.
  if (!network_at_snapshot || client_has_input())
    return;
  struct network *shared = (struct network *)block->socket.network;
  clear_network(shared);
  copy_network(shared, network_at_snapshot);
  net = shared;
}

bool is_main_process(void) {
  return !is_forked && (!net->has_forked || (block->options.serve ? SYS(getppid, 0) : SYS(getpid, 0)) == net->reaper);
}

// posix_spawn and clone run no handlers of pthread_atfork.
bool has_subprocesses(void) {
  if (!net->has_forked && SYS(waitid, P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
    note_fork();
  return net->has_forked;
}
