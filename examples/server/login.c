// Serves USER, QUIT and WHO on the loopback's TCP port 8080. It has a planted
// bug: QUIT frees the user's name, and a later WHO reads it.
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void serve(int client) {
  char *user = NULL;
  int logged_in = 0;
  char line[64];
  for (ssize_t length; (length = read(client, line, sizeof line - 1)) > 0;) {
    line[length] = '\0';
    if (!logged_in && strncmp(line, "USER ", 5) == 0) {
      user = strndup(line + 5, strcspn(line + 5, "\n"));
      logged_in = 1;
      dprintf(client, "hello\n");
    } else if (logged_in && strncmp(line, "QUIT", 4) == 0) {
      free(user);
      logged_in = 0;
      dprintf(client, "bye\n");
    } else if (user && strncmp(line, "WHO", 3) == 0) {
      dprintf(client, "you are %s\n", user);
    }
  }
  if (logged_in)
    free(user);
}

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(8080)};
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 1) != 0) {
    perror("port 8080");
    return 1;
  }
  for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client))
    serve(client);
  return 1;
}
