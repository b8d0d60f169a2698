// Cancels a thread that sleeps. With "twice", its clean-up frees a block a second time.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile held;

static void clean_up(void *unused) {
  free(held);
  puts("cleaned up");
}

static void *sleeper(void *unused) {
  pthread_cleanup_push(clean_up, 0);
  for (;;)
    sleep(1);
  pthread_cleanup_pop(0);
}

int main(void) {
  int twice = getchar() == 't';
  for (int round = 0; round < 2; round++) {
    pthread_t thread;
    held = malloc(5);
    if (twice)
      free(held);
    pthread_create(&thread, 0, sleeper, 0);
    usleep(100000);
    pthread_cancel(thread);
    pthread_join(thread, 0);
  }
}
