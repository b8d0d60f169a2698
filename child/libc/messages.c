// The memory that vectors and sockets' messages name.
#include "child/libc/checks.h"

void check_vectors(const char *self, const struct iovec *vectors, uptr count, long bytes, u32 access) {
  READS(vectors, count * sizeof *vectors);
  for (uptr i = 0; i < count && bytes > 0; bytes -= (long)vectors[i++].iov_len)
    check_range(self, vectors[i].iov_base, smaller(vectors[i].iov_len, bytes), access);
}

void check_sent(const char *self, const struct msghdr *m, long bytes) {
  READS(m, sizeof *m);
  READS(m->msg_name, m->msg_name ? smaller(m->msg_namelen, sizeof(struct sockaddr_storage)) : 0);
  check_vectors(self, m->msg_iov, m->msg_iovlen, bytes, ACCESS_READ);
  // The padding after the last control message need not exist.
  for (uptr at = 0; m->msg_control && at + sizeof(struct cmsghdr) <= m->msg_controllen;) {
    const struct cmsghdr *header = m->msg_control + at;
    READS_ONE(header);
    uptr size = smaller(larger(header->cmsg_len, sizeof *header), m->msg_controllen - at);
    READS(header, size);
    at += CMSG_ALIGN(size);
  }
}

void check_received(const char *self, const struct msghdr *m, uptr name_room, long bytes) {
  WRITES(m->msg_name, m->msg_name ? smaller(name_room, m->msg_namelen) : 0);
  check_vectors(self, m->msg_iov, m->msg_iovlen, bytes, ACCESS_WRITE);
  WRITES(m->msg_control, m->msg_control ? m->msg_controllen : 0);
}
