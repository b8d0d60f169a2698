// Loads a module, and plays a moment of it.
#include <modplug.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  ModPlugFile *module = ModPlug_Load(data, (int)size);
  if (module) {
    char sound[1024];
    ModPlug_Read(module, sound, sizeof sound);
    ModPlug_Unload(module);
  }
  return 0;
}
