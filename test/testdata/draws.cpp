// Its start-up draws a number in the way that the first argument names. It prints that, and the processor's count of cycles
// before and after, which shows how far a late snapshot reaches.
#include <arpa/inet.h>
#include <chrono>
#include <fcntl.h>
#include <pthread.h>
#include <random>
#include <stdio.h>
#include <string.h>
#include <string>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

// All forks and all inputs share this. It stands for a part of the world that changes unseen.
static volatile long *inputs_so_far = (long *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
// With glibc 2.41 this fills the vDSO's state in the template.
static long primed = getrandom(&primed, sizeof primed, 0);

static unsigned long draw(const std::string &way) {
  unsigned long value = 0;
  timespec exact = {};
  timeval day = {};
  if (way == "getrandom")
    getrandom(&value, sizeof value, 0);
  else if (way == "getentropy")
    getentropy(&value, sizeof value);
  else if (way[0] == '/')
    read(open(way.c_str(), O_RDONLY), &value, sizeof value);
  else if (way == "random_device")
    value = (unsigned long)std::random_device()() << 32 | std::random_device()();
  else if (way == "system_clock")
    value = std::chrono::system_clock::now().time_since_epoch().count();
  else if (way == "gettimeofday")
    gettimeofday(&day, nullptr);
  else if (way == "timespec_get")
    timespec_get(&exact, TIME_UTC);
  else if (way == "system_call")
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &exact);
  else if (way == "time")
    value = time(nullptr);
  else if (way == "unseen")
    value = *inputs_so_far;
  return value + exact.tv_sec * 1000000000 + exact.tv_nsec + day.tv_sec * 1000000 + day.tv_usec;
}

static int await_client() {
  sockaddr_in address = {AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}};
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  bind(listener, (sockaddr *)&address, sizeof address);
  listen(listener, 1);
  return accept(listener, nullptr, nullptr);
}

static void *idle(void *) {
  for (;;)
    pause();
}

static volatile int sink;
template <int bit> __attribute__((noinline)) static void branch_on(unsigned long value) {
  if (value >> bit & 1)
    sink = bit;
  if constexpr (bit > 0)
    branch_on<bit - 1>(value);
}

int main(int, char **argv) {
  pthread_t thread;
  pthread_create(&thread, nullptr, idle, nullptr);
  usleep(4000);
  unsigned long before = __builtin_ia32_rdtsc(), drawn = draw(argv[1]), after = __builtin_ia32_rdtsc();
  usleep(getenv("SLOW") ? 510000 : 2000);

  char input[32] = "";
  read(getenv("SERVER") ? await_client() : 0, input, sizeof input - 1);
  printf("%lu %lu %lu\n", before, drawn, after);
  if (getenv("BRANCHES"))
    branch_on<31>(drawn);
  if (!strcmp(argv[1], "unseen") && drawn == (*inputs_so_far)++)
    puts("the world is as the start-up has found it");
  // The input is the least that may have been drawn.
  return drawn < strtoul(input, nullptr, 10);
}
