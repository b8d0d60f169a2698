// Loads a module, and plays its first frame.
#include <stddef.h>
#include <stdint.h>
#include <xmp.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  xmp_context player = xmp_create_context();
  if (size && xmp_load_module_from_memory(player, data, (long)size) == 0) {
    if (xmp_start_player(player, XMP_MIN_SRATE, 0) == 0) {
      xmp_play_frame(player);
      xmp_end_player(player);
    }
    xmp_release_module(player);
  }
  xmp_free_context(player);
  return 0;
}
