// One case for each of libc's rarer calls. They are a program of their own, since the other cases run in many more ways.
// No case looks a host up, or leaves anything behind.
#include "../case.h"

#include <argp.h>
#include <arpa/inet.h>
#include <crypt.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <iconv.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <libintl.h>
#include <locale.h>
#include <math.h>
#include <mntent.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/ether.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <regex.h>
#include <resolv.h>
#include <rpc/xdr.h>
#include <search.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/timeb.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <termios.h>
#include <utmp.h>
#include <utmpx.h>
#include <wchar.h>
#include <wordexp.h>

const char *__asan_default_options(void) { return "handle_ioctl=1"; }

// In the bad twin, each of these blocks lacks its last byte.
static void *short_copy(const void *from, size_t size, int bad) { return memcpy(malloc(size - bad), from, size - bad); }
#define BYTES(size) hide(calloc(1, (size) - bad))
#define ONE(type) ((type *)BYTES(sizeof(type)))
#define COPY(type, ...) ((type *)hide(short_copy(&(type){__VA_ARGS__}, sizeof(type), bad)))
#define TEXT(literal) hide(short_copy(literal, sizeof literal, bad))
// And these are whole.
#define ANY(type) ((type *)hide(calloc(1, sizeof(type))))
#define ROOMY hide(calloc(1, 4096)), 4096

#define CALL(name, ...) CASE(name, "heap-buffer-overflow") { __VA_ARGS__; }
// Some release of stock ASan misses this one.
#define MORE(name, ...) CASE(name, "+heap-buffer-overflow") { __VA_ARGS__; }

static int pair[2];
static int receiver(void) { return socketpair(AF_UNIX, SOCK_DGRAM, 0, pair), send(pair[1], "eleven char", 12, 0), pair[0]; }
static int zeros(void) { return open("/dev/zero", O_RDWR); }
static int terminal(void) { return posix_openpt(O_RDWR | O_NOCTTY); }
static struct iovec *vector(void *base, size_t size) { return memcpy(malloc(sizeof(struct iovec)), &(struct iovec){base, size}, sizeof(struct iovec)); }

// Files.
#define FILES(suffix) \
  CALL(statfs##suffix, statfs##suffix("/", ONE(struct statfs##suffix))) \
  CALL(fstatfs##suffix, fstatfs##suffix(zeros(), ONE(struct statfs##suffix))) \
  CALL(statvfs##suffix, statvfs##suffix(TEXT("/"), ANY(struct statvfs##suffix))) \
  CALL(fstatvfs##suffix, fstatvfs##suffix(zeros(), ONE(struct statvfs##suffix))) \
  MORE(fgetpos##suffix, fgetpos##suffix(fopen("/dev/zero", "r"), ONE(fpos##suffix##_t))) \
  MORE(fsetpos##suffix, fsetpos##suffix(fopen("/dev/zero", "r"), ONE(fpos##suffix##_t))) \
  CALL(readdir##suffix##_r, readdir##suffix##_r(opendir("/"), BYTES(bad ? 20 : sizeof(struct dirent)), ANY(struct dirent##suffix *))) \
  CALL(scandir##suffix, scandir##suffix("/", ONE(struct dirent##suffix **), 0, 0)) \
  CALL(glob##suffix, glob##suffix("/", 0, 0, ONE(glob##suffix##_t))) \
  CALL(preadv##suffix, preadv##suffix(zeros(), vector(BYTES(12), 12), 1, 0)) \
  CALL(pwritev##suffix, pwritev##suffix(zeros(), vector(BYTES(12), 12), 1, 0))
FILES()
FILES(64)
MORE(preadv2, preadv2(zeros(), vector(BYTES(12), 12), 1, 0, 0))
MORE(pwritev2, pwritev2(zeros(), vector(BYTES(12), 12), 1, 0, 0))
CALL(getxattr, getxattr("/", TEXT("user.a"), 0, 0))
CALL(lgetxattr, lgetxattr(TEXT("/"), "user.a", 0, 0))
CALL(fgetxattr, fgetxattr(zeros(), TEXT("user.a"), 0, 0))
CALL(listxattr, listxattr(TEXT("/"), 0, 0))
CALL(llistxattr, llistxattr(TEXT("/"), 0, 0))
CALL(name_to_handle_at, name_to_handle_at(-1, TEXT("a"), ANY(struct file_handle), ANY(int), 0))
CALL(open_by_handle_at, open_by_handle_at(-1, memcpy(BYTES(sizeof(struct file_handle) + 4), &(int){4}, 4), 0))
MORE(setbuf, setbuf(stream_of(""), BYTES(BUFSIZ)))
MORE(setbuffer, setbuffer(stream_of(""), BYTES(200), 200))
MORE(fopencookie, fopencookie(0, TEXT("r"), (cookie_io_functions_t){0}))
CALL(open_wmemstream, open_wmemstream(ONE(wchar_t *), ANY(size_t)))
#define OUTLIVES(name, bug) CASE(name##_of_memory, bug) { size_t *size = ANY(size_t); FILE *f = open_memstream(ANY(char *), size); free(bad ? size : 0); name(f); }
OUTLIVES(fflush, "+heap-use-after-free")
OUTLIVES(fclose, "+heap-use-after-free")
CALL(tempnam, tempnam(TEXT("/"), "a"))
CALL(tmpnam, tmpnam(BYTES(bad ? 8 : L_tmpnam)))
CALL(tmpnam_r, tmpnam_r(BYTES(bad ? 8 : L_tmpnam)))
MORE(ctermid, ctermid(BYTES(sizeof "/dev/tty")))
CALL(ttyname_r, ttyname_r(terminal(), BYTES(bad ? 8 : 64), 64))
CALL(ptsname_r, ptsname_r(terminal(), BYTES(bad ? 8 : 64), 64))
CALL(tcgetattr, tcgetattr(terminal(), ONE(struct termios)))
CALL(ppoll, ppoll(0, 0, ONE(struct timespec), 0))
int __poll_chk(struct pollfd *, nfds_t, int, size_t);
MORE(poll_chk, __poll_chk(ONE(struct pollfd), 1, 0, sizeof(struct pollfd) - bad))
CALL(eventfd_read, eventfd_read(eventfd(1, 0), ONE(eventfd_t)))
MORE(dlopen, dlopen(TEXT("libc.so.6"), RTLD_LAZY))

// Requests.
CALL(ioctl_reads, ioctl(receiver(), FIONBIO, ONE(int)))
CALL(ioctl_writes, ioctl(receiver(), FIONREAD, ONE(int)))
CALL(ioctl_window, ioctl(terminal(), TIOCGWINSZ, ONE(struct winsize)))
CALL(ioctl_sized, ioctl(terminal(), TIOCGPTN, ONE(int)))
MORE(ioctl_integer, ioctl(zeros(), _IOW('T', 203, int), 1); READ(BYTES(4), 3))
MORE(prctl_get_name, prctl(PR_GET_NAME, BYTES(16)))
MORE(prctl_set_name, prctl(PR_SET_NAME, TEXT("calls")))
MORE(prctl_signal, prctl(PR_GET_PDEATHSIG, ONE(int)))
CALL(ptrace, ptrace(PTRACE_SETSIGINFO, getpid(), 0, ONE(siginfo_t)))
CALL(shmctl, shmctl(0, IPC_INFO, (void *)ONE(struct shminfo)))

// Sockets.
CALL(getsockopt, getsockopt(receiver(), SOL_SOCKET, SO_PEERCRED, ONE(struct ucred), &(socklen_t){100}))
CALL(accept4, accept4(-1, 0, ONE(socklen_t), 0))
static int named_receiver(void) {
  socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
  bind(pair[1], &(struct sockaddr){AF_UNIX}, sizeof(sa_family_t)); // the kernel picks a name, of 8 bytes in all
  return send(pair[1], "a", 1, 0), pair[0];
}
MORE(recvfrom_peer, recvfrom(named_receiver(), ROOMY, 0, BYTES(8), &(socklen_t){100}))
CALL(recvmsg_name, recvmsg(named_receiver(), &(struct msghdr){BYTES(8), 100, vector(ROOMY), 1}, 0))
#ifndef STOCK_ASAN // it takes the whole name for written
CALL(recvmsg_cut_name, recvmsg(named_receiver(), &(struct msghdr){BYTES(4), 4, vector(ROOMY), 1}, 0))
#endif
CALL(recvmmsg, recvmmsg(receiver(), &(struct mmsghdr){{0, 0, vector(BYTES(12), 100), 1}}, 1, 0, 0))
CALL(sendmmsg, sendmmsg(receiver(), &(struct mmsghdr){{0, 0, vector(BYTES(12), 12), 1}}, 1, 0))
// A local socket ignores a control message of level 0.
CALL(sendmsg_control, sendmsg(receiver(), &(struct msghdr){0, 0, vector("a", 1), 1, memcpy(BYTES(CMSG_LEN(8)), &(size_t){CMSG_LEN(8)}, sizeof(size_t)), CMSG_LEN(8)}, 0))

// Users and groups.
CALL(getpwnam, getpwnam(TEXT("root")))
CALL(getgrnam, getgrnam(TEXT("root")))
CALL(getpwnam_r, getpwnam_r("root", ONE(struct passwd), ROOMY, ANY(struct passwd *)))
CALL(getgrnam_r, getgrnam_r(TEXT("root"), ANY(struct group), ROOMY, ANY(struct group *)))
CALL(getpwuid_r, getpwuid_r(0, ANY(struct passwd), ROOMY, ONE(struct passwd *)))
CALL(getgrgid_r, getgrgid_r(0, ONE(struct group), ROOMY, ANY(struct group *)))
CALL(getpwent_r, getpwent_r(ONE(struct passwd), ROOMY, ANY(struct passwd *)))
CALL(getgrent_r, getgrent_r(ONE(struct group), ROOMY, ANY(struct group *)))
// libc also marks the last byte of the room that it is promised, which here is still in the block's redzone.
MORE(fgetpwent_r, fgetpwent_r(stream_of("someone:x:1:2:Some One:/home:/bin/sh\n"), ANY(struct passwd), BYTES(bad ? 34 : 40), 40, ANY(struct passwd *)))
MORE(fgetgrent_r, fgetgrent_r(stream_of("some:x:1:a,b\n"), ANY(struct group), BYTES(bad ? 36 : 48), 48, ANY(struct group *)))
CALL(getresuid, getresuid(ANY(uid_t), ANY(uid_t), ONE(uid_t)))
CALL(getresgid, getresgid(ONE(gid_t), ANY(gid_t), ANY(gid_t)))
CALL(getgrouplist, getgrouplist("root", 0, ONE(gid_t), &(int){1}); getgrouplist(TEXT("root"), 0, ANY(gid_t), &(int){1}))
#define LOGIN(name, type) MORE(name, utmpname("/dev/null/none"); name(ONE(struct type)))
LOGIN(getutid, utmp)
LOGIN(getutline, utmp)
LOGIN(getutxid, utmpx)
LOGIN(getutxline, utmpx)
LOGIN(pututxline, utmpx)
CALL(getmntent_r, getmntent_r(stream_of("a /b c d 0 0\n"), ONE(struct mntent), ROOMY))

// Hosts.
#define LOOPBACK &(struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}}
#define NUMERIC &(struct addrinfo){AI_NUMERICHOST | AI_NUMERICSERV, AF_INET, SOCK_STREAM}
#define HOST_ENTRY ANY(struct hostent), ROOMY, ANY(struct hostent *)
CALL(getaddrinfo_name, getaddrinfo(TEXT("127.0.0.1"), 0, NUMERIC, ANY(struct addrinfo *)))
CALL(getaddrinfo_result, getaddrinfo("127.0.0.1", 0, NUMERIC, ONE(struct addrinfo *)))
CALL(getnameinfo_host, getnameinfo((void *)LOOPBACK, 16, BYTES(sizeof "127.0.0.1"), 64, 0, 0, NI_NUMERICHOST))
CALL(getnameinfo_service, getnameinfo((void *)LOOPBACK, 16, 0, 0, BYTES(sizeof "0"), 64, NI_NUMERICHOST | NI_NUMERICSERV))
MORE(gethostbyname, gethostbyname(TEXT("127.0.0.1")))
MORE(gethostbyname2, gethostbyname2(TEXT("127.0.0.1"), AF_INET))
CALL(gethostbyname_r, gethostbyname_r("127.0.0.1", ONE(struct hostent), ROOMY, ANY(struct hostent *), ANY(int)))
CALL(gethostbyname2_r, gethostbyname2_r("127.0.0.1", AF_INET, HOST_ENTRY, ONE(int)))
// glibc refuses the address of all zeros before it asks anyone.
MORE(gethostbyaddr_r, gethostbyaddr_r(BYTES(16), 16, AF_INET6, HOST_ENTRY, ANY(int)))
CALL(getprotobyname, getprotobyname(TEXT("tcp")))
CALL(getprotobyname_r, getprotobyname_r(TEXT("tcp"), ANY(struct protoent), ROOMY, ANY(struct protoent *)))
CALL(getprotobynumber_r, getprotobynumber_r(6, ANY(struct protoent), ROOMY, ONE(struct protoent *)))
CALL(getprotoent_r, getprotoent_r(ANY(struct protoent), ROOMY, ONE(struct protoent *)))
MORE(getservbyname_r, getservbyname_r(TEXT("echo"), 0, ANY(struct servent), ROOMY, ANY(struct servent *)))
MORE(getservbyport_r, getservbyport_r(7, TEXT("tcp"), ANY(struct servent), ROOMY, ANY(struct servent *)))
MORE(getservent_r, getservent_r(ANY(struct servent), ROOMY, ONE(struct servent *)))
CALL(if_nametoindex, if_nametoindex(TEXT("lo")))
CALL(if_indextoname, if_indextoname(1, BYTES(bad ? 2 : IF_NAMESIZE)))
CALL(getifaddrs, getifaddrs(ONE(struct ifaddrs *)))
CALL(ether_aton, ether_aton(TEXT("1:2:3:4:5:6")))
CALL(ether_aton_r, ether_aton_r("1:2:3:4:5:6", ONE(struct ether_addr)))
CALL(ether_ntoa, ether_ntoa(ONE(struct ether_addr)))
CALL(ether_ntoa_r, ether_ntoa_r(ANY(struct ether_addr), BYTES(sizeof "0:0:0:0:0:0")))
CALL(ether_line, ether_line("1:2:3:4:5:6 name", ANY(struct ether_addr), BYTES(sizeof "name")))
CALL(b64_ntop, b64_ntop((unsigned char *)"ABC", 3, BYTES(5), 100))
CALL(b64_pton, b64_pton("QUJDREVG", BYTES(6), 100))
static const unsigned char packed[] = "\3www\4test";
CALL(dn_comp, dn_comp("www.test", BYTES(sizeof packed), 100, 0, 0))
CALL(dn_expand, dn_expand(packed, packed + sizeof packed, packed, BYTES(sizeof "www.test"), 100))

// Processes, clocks and signals.
#define SPAWN(name) CALL(name, if (!name(ANY(pid_t), "/bin/true", 0, 0, (char *[]){TEXT("true"), 0}, 0)) wait(0))
SPAWN(posix_spawn)
SPAWN(posix_spawnp)
CALL(time, time(ONE(time_t)))
CALL(clock_gettime, clock_gettime(CLOCK_REALTIME, ONE(struct timespec)))
MORE(timespec_get, timespec_get(ONE(struct timespec), TIME_UTC))
CALL(clock_settime, clock_settime(CLOCK_MONOTONIC, ONE(struct timespec))) // nobody can set this one
CALL(clock_getcpuclockid, clock_getcpuclockid(0, ONE(clockid_t)))
CALL(ftime, ftime(ONE(struct timeb)))
static timer_t new_timer(timer_t *out) { return timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE}, out), *out; }
MORE(timer_create, timer_create(CLOCK_MONOTONIC, 0, ONE(timer_t)))
MORE(timer_gettime, timer_gettime(new_timer(ANY(timer_t)), ONE(struct itimerspec)))
MORE(timer_settime, timer_settime(new_timer(ANY(timer_t)), 0, ONE(struct itimerspec), 0))
MORE(timerfd_gettime, timerfd_gettime(timerfd_create(CLOCK_MONOTONIC, 0), ONE(struct itimerspec)))
MORE(timerfd_settime, timerfd_settime(timerfd_create(CLOCK_MONOTONIC, 0), 0, ANY(struct itimerspec), ONE(struct itimerspec)))
CALL(getloadavg, getloadavg(BYTES(2 * sizeof(double)), 2))
static sigset_t *pending(void) {
  sigset_t *set = ANY(sigset_t);
  sigaddset(set, SIGUSR2);
  return sigprocmask(SIG_BLOCK, set, 0), raise(SIGUSR2), set;
}
CALL(sigandset, sigandset(ONE(sigset_t), ANY(sigset_t), ANY(sigset_t)))
CALL(sigorset, sigorset(ANY(sigset_t), ANY(sigset_t), ONE(sigset_t)))
CALL(sigpending, sigpending(ONE(sigset_t)))
CALL(sigwait, sigwait(pending(), ONE(int)))
CALL(sigwaitinfo, sigwaitinfo(pending(), ONE(siginfo_t)))
CALL(sigtimedwait, sigtimedwait(pending(), 0, ONE(struct timespec)))
MORE(msgsnd, msgsnd(-1, BYTES(sizeof(long) + 4), 4, 0))
int capget(void *, void *), capset(void *, const void *);
MORE(capget, capget((int[]){0x20080522, 0}, BYTES(24)))
MORE(capset, capset((int[]){0x20080522, -1}, BYTES(24))) // no process has this pid
CALL(mincore, mincore(mmap(0, 5 << 12, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 5 << 12, BYTES(5)))
CALL(mlockall, if (mlockall(MCL_CURRENT | MCL_FUTURE) || munlockall()) exit(1); READ(BYTES(4), 3))

// Threads.
#define TELLS(object, what, type) CALL(object##_get##what, pthread_##object##_t a; pthread_##object##_init(&a); pthread_##object##_get##what(&a, ONE(type)))
TELLS(attr, detachstate, int)
TELLS(attr, guardsize, size_t)
TELLS(attr, inheritsched, int)
TELLS(attr, schedparam, struct sched_param)
TELLS(attr, schedpolicy, int)
TELLS(attr, scope, int)
TELLS(attr, stacksize, size_t)
TELLS(barrierattr, pshared, int)
TELLS(condattr, clock, int)
TELLS(condattr, pshared, int)
TELLS(mutexattr, prioceiling, int)
TELLS(mutexattr, protocol, int)
TELLS(mutexattr, pshared, int)
TELLS(mutexattr, robust, int)
TELLS(mutexattr, type, int)
TELLS(rwlockattr, kind_np, int)
TELLS(rwlockattr, pshared, int)
CALL(attr_getstack, pthread_attr_getstack(ANY(pthread_attr_t), ANY(void *), ONE(size_t)))
CALL(attr_getaffinity, pthread_attr_getaffinity_np(ANY(pthread_attr_t), sizeof(cpu_set_t), ONE(cpu_set_t)))
MORE(pthread_getaffinity, pthread_getaffinity_np(pthread_self(), sizeof(cpu_set_t), ONE(cpu_set_t)))
MORE(pthread_getcpuclockid, pthread_getcpuclockid(pthread_self(), ONE(clockid_t)))
CALL(pthread_getschedparam, pthread_getschedparam(pthread_self(), ONE(int), ANY(struct sched_param)))
CALL(pthread_getname, pthread_setname_np(pthread_self(), "calls"); pthread_getname_np(pthread_self(), BYTES(bad ? 5 : 16), 16))
MORE(pthread_setname, pthread_setname_np(pthread_self(), TEXT("calls")))
CALL(pthread_setcancelstate, pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, ONE(int)))
CALL(pthread_setcanceltype, pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, ONE(int)))
CALL(sched_getaffinity, sched_getaffinity(0, sizeof(cpu_set_t), ONE(cpu_set_t)))
CALL(sched_getparam, sched_getparam(0, ONE(struct sched_param)))
#define POSTED COPY(sem_t, .__align = 1)
MORE(sem_init, sem_init(ONE(sem_t), 0, 0))
MORE(sem_post, sem_post(POSTED))
MORE(sem_wait, sem_wait(POSTED))
MORE(sem_trywait, sem_trywait(POSTED))
CALL(sem_timedwait, sem_timedwait(ANY(sem_t), ONE(struct timespec)))
CALL(sem_getvalue, sem_getvalue(ANY(sem_t), ONE(int)))
CALL(sem_open, sem_open(TEXT("/not/a/name"), 0))
CALL(sem_unlink, sem_unlink(TEXT("/not/a/name")))

// Text and numbers.
#define PLAIN newlocale(LC_ALL_MASK, "C", 0)
CALL(strxfrm_l, strxfrm_l(BYTES(4), "abc", 100, PLAIN))
CALL(wcsxfrm_l, wcsxfrm_l(BYTES(16), L"abc", 100, PLAIN))
MORE(textdomain, textdomain(TEXT("calls")))
CALL(mbsnrtowcs, mbsnrtowcs(BYTES(16), &(const char *){"abc"}, 4, 100, 0))
CALL(mbsnrtowcs_source, mbsnrtowcs(0, &(const char *){memset(BYTES(3), 'a', 3 - bad)}, 3, 0, 0))
CALL(wcsnrtombs, wcsnrtombs(BYTES(4), &(const wchar_t *){L"abc"}, 4, 100, 0))
CALL(mbsrtowcs_state, mbsrtowcs(0, &(const char *){"abc"}, 0, ONE(mbstate_t)))
size_t __wcsrtombs_chk(char *, const wchar_t **, size_t, mbstate_t *, size_t);
MORE(wcsrtombs_chk, __wcsrtombs_chk(BYTES(4), &(const wchar_t *){L"abc"}, 4, 0, 4 - bad))
CALL(iconv_count, iconv(iconv_open("UTF-8", "ASCII"), &(char *){"a"}, ONE(size_t), &(char *){ANY(char)}, ANY(size_t)))
CALL(regerror, regerror(REG_NOMATCH, 0, BYTES(4), 4))
CALL(regfree, regfree(ONE(regex_t)))
CALL(wordexp, wordexp("a b", ONE(wordexp_t), WRDE_NOCMD))
MORE(argp_parse, argp_parse(ANY(struct argp), 1, (char *[]){TEXT("calls"), 0}, ARGP_SILENT, 0, 0))
MORE(tsearch, tsearch("a", ONE(void *), 0))
CALL(random_r, struct random_data *state = ANY(struct random_data); initstate_r(1, block(64), 64, state); random_r(state, ONE(int32_t)))
CALL(drand48_r, drand48_r(ANY(struct drand48_data), ONE(double)))
CALL(lrand48_r, lrand48_r(ANY(struct drand48_data), ONE(long)))
#define MATHEMATICS(suffix, type) \
  CALL(sincos##suffix, sincos##suffix(1, ANY(type), ONE(type))) \
  CALL(remquo##suffix, remquo##suffix(7, 2, ONE(int))) \
  CALL(lgamma##suffix##_r, lgamma##suffix##_r(3, ONE(int)))
MATHEMATICS(, double)
MATHEMATICS(f, float)
MATHEMATICS(l, long double)

// Other libraries. Stock ASan 17 and later leave crypt alone.
static XDR *xdr(enum xdr_op direction) {
  XDR *stream = ANY(XDR);
  return xdrmem_create(stream, memcpy(block(64), "\0\0\0\3abc\0", 8), 64, direction), stream;
}
CALL(xdrmem_create, xdrmem_create(ANY(XDR), BYTES(64), 64, XDR_ENCODE))
CALL(xdrstdio_create, xdrstdio_create(ONE(XDR), stdin, XDR_DECODE))
CALL(xdr_short, xdr_short(xdr(XDR_DECODE), ONE(short)))
CALL(xdr_u_int, xdr_u_int(xdr(XDR_ENCODE), ONE(unsigned)))
MORE(xdr_bool, xdr_bool(xdr(XDR_DECODE), ONE(int)))
CALL(xdr_double, xdr_double(xdr(XDR_ENCODE), ONE(double)))
CALL(xdr_bytes, xdr_bytes(xdr(XDR_ENCODE), &(char *){BYTES(3)}, &(unsigned){3}, 100))
CALL(xdr_string, xdr_string(xdr(XDR_DECODE), &(char *){BYTES(4)}, 100))
MORE(crypt, crypt(TEXT("phrase"), "ab"))
MORE(crypt_r, crypt_r("phrase", "ab", ONE(struct crypt_data)))

// These stop before the end of their string, so they are bugs only with strict_string_checks.
#define STRICT(name, ...) CALL(strict_##name, char *s = TEXT("12 abc"); use((long)name(__VA_ARGS__)))
STRICT(atoi, s)
STRICT(atol, s)
STRICT(strtol, s, 0, 10)
STRICT(strtoll, s, 0, 10)
STRICT(strchr, s, 'a')
STRICT(strchrnul, s, 'a')
STRICT(index, s, 'a')
STRICT(strstr, s, "2")
STRICT(strcasestr, s, "A")
STRICT(strspn, s, "12")
STRICT(strcspn, s, "a")
STRICT(strpbrk, s, "a")
STRICT(strcmp, s, "13")
STRICT(strcasecmp, "13", s)
STRICT(strncmp, s, "13", 100)
STRICT(strncasecmp, s, "13", 100)
STRICT(strndup, s, 2)
STRICT(strtok, s, " ")
STRICT(strptime, s, "%d", ANY(struct tm))
// A limit still counts.
CALL(strict_strncmp_limit, use(strncmp(memset(BYTES(4), 'a', 4 - bad), "b", 4)))
