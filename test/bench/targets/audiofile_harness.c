// Opens a sound file in memory, and decodes its first frames.
#include <af_vfs.h>
#include <audiofile.h>
#include <stdlib.h>
#include <string.h>

enum { FRAMES = 1024, MOST_CHANNELS = 16 };

static const uint8_t *bytes;
static AFfileoffset length, position;

static ssize_t read_bytes(AFvirtualfile *file, void *to, size_t size) {
  if (position >= length)
    return 0;
  if (size > (size_t)(length - position))
    size = length - position;
  memcpy(to, bytes + position, size);
  position += size;
  return size;
}

static AFfileoffset seek(AFvirtualfile *file, AFfileoffset offset, int is_relative) {
  offset += is_relative ? position : 0;
  return offset < 0 ? -1 : (position = offset);
}

static AFfileoffset length_of(AFvirtualfile *file) { return length; }
static AFfileoffset tell(AFvirtualfile *file) { return position; }
static void destroy(AFvirtualfile *file) {}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  bytes = data, length = size, position = 0;
  afSetErrorHandler(NULL);
  AFvirtualfile *memory = af_virtual_file_new();
  *memory = (AFvirtualfile){.read = read_bytes, .length = length_of, .destroy = destroy, .seek = seek, .tell = tell};
  AFfilehandle file = afOpenVirtualFile(memory, "r", NULL);
  if (!file)
    return 0;
  int channels = afGetChannels(file, AF_DEFAULT_TRACK);
  if (channels > 0 && channels <= MOST_CHANNELS) {
    int16_t *samples = malloc(sizeof *samples * FRAMES * channels);
    afSetVirtualSampleFormat(file, AF_DEFAULT_TRACK, AF_SAMPFMT_TWOSCOMP, 16);
    afReadFrames(file, AF_DEFAULT_TRACK, samples, FRAMES);
    free(samples);
  }
  afCloseFile(file);
  return 0;
}
