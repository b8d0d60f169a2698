// What the program has opened before its snapshot. Every child shares the offsets
// of those files with the template, and one of them may be the input.
#include "child/server/server.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct early early;

static struct position {
  long fd, offset;
} *positions;
static uptr position_count, position_room;
static struct stat input_file;

static bool is_input(long fd) {
  struct stat file = {0};
  return SYS(fstat, fd, &file) == 0 && same_inode(&file, &input_file);
}

// A line of the list has the inode in its fifth field. A match on another device only costs speed.
static void note_if_input(const char *line, void *is_mapped) {
  u64 inode = 0;
  for (int field = 0; *line && *line != '/'; line++) {
    if (*line == ' ')
      field++;
    else if (field == 4)
      inode = inode * 10 + *line - '0';
  }
  *(bool *)is_mapped |= inode && inode == input_file.st_ino && !starts_with(line, "/SYSV");
}

static bool input_is_mapped(void) {
  bool is_mapped = false;
  each_line_of("/proc/self/maps", note_if_input, &is_mapped);
  return is_mapped;
}

static bool is_ours(int fd) { return fd >= FD_FUZZER_IN && fd <= FD_STDIN && fd != FD_BLOCK; }

static bool has_position(int fd) {
  struct stat file = {0};
  if (is_ours(fd) || SYS(fstat, fd, &file) < 0 || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode)))
    return false;
  if (is_input(fd))
    return fd != 0 || block->options.delivery != DELIVERY_STDIN;
  return fd != 1 && fd != 2 && !(SYS(fcntl, fd, F_GETFL) & O_APPEND);
}

static void count_descriptor(int fd) {
  position_room += has_position(fd);
  early.has_high_descriptors |= fd >= FD_FUZZER_IN && !is_ours(fd);
}

static void note_position(int fd) {
  if (position_count == position_room || !has_position(fd))
    return;
  early.holds_input |= is_input(fd);
  positions[position_count++] = (struct position){fd, is_input(fd) ? 0 : SYS(lseek, fd, 0, SEEK_CUR)};
}

static void keep_input_file(void) {
  long fd = SYS(open, block->options.input_path, O_WRONLY | O_CLOEXEC | O_NONBLOCK, OWN_OPEN);
  early.keeps_input_file = fd >= 0 && SYS(dup3, fd, FD_STDIN, O_CLOEXEC) == FD_STDIN;
  SYS(close, fd);
}

static void find_input_file(void) {
  u32 delivery = block->options.delivery;
  input_file.st_ino = 0;
  if (delivery == DELIVERY_FILE)
    SYS(stat, block->options.input_path, &input_file);
  else
    SYS(fstat, delivery == DELIVERY_STDIN ? FD_STDIN : 0, &input_file);
}

void early_survey(bool has_helpers) {
  u32 delivery = block->options.delivery;
  early.has_helpers = has_helpers;
  find_input_file();
  each_number_in("/proc/self/fd", count_descriptor);
  position_room += FD_FUZZER_IN;
  positions = reserve(0, position_room * sizeof *positions, PROT_READ | PROT_WRITE);
  each_number_in("/proc/self/fd", note_position);
  // A helper can be told to read the file, and the program may have put another in the place of stdin.
  early.holds_input |= has_helpers || input_is_mapped() || (delivery == DELIVERY_STDIN && !is_input(0));
  if (early.holds_input && delivery == DELIVERY_FILE)
    keep_input_file();
}

void early_note_positions(void) {
  find_input_file();
  position_count = 0;
  for (int fd = 0; fd < FD_FUZZER_IN; fd++)
    note_position(fd);
}

void early_seek_back(void) {
  for (uptr i = 0; i < position_count; i++)
    SYS(lseek, positions[i].fd, positions[i].offset, SEEK_SET);
}
