// Runs a script for a few thousand instructions, with the libraries that touch no file.
#include <lauxlib.h>
#include <lualib.h>
#include <stdint.h>
#include <stdlib.h>

enum { MOST_INSTRUCTIONS = 5000, LARGEST_BLOCK = 100000 };

static void *allocate(void *unused, void *block, size_t old_size, size_t size) {
  if (size)
    return size > LARGEST_BLOCK ? NULL : realloc(block, size);
  free(block);
  return NULL;
}

// From now on each instruction fails, so that pcall cannot keep a loop going.
static void stop(lua_State *state, lua_Debug *unused) {
  lua_sethook(state, stop, LUA_MASKCOUNT, 1);
  luaL_error(state, "too long");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const luaL_Reg libraries[] = {
      {"_G", luaopen_base}, {"table", luaopen_table}, {"string", luaopen_string}, {"utf8", luaopen_utf8}, {0}};
  static const char *const removed[] = {"dofile", "load", "loadfile", "print", "setmetatable", "xpcall", NULL};
  lua_State *state = lua_newstate(allocate, NULL);
  for (const luaL_Reg *library = libraries; library->name; library++)
    luaL_requiref(state, library->name, library->func, 1);
  for (const char *const *name = removed; *name; name++) {
    lua_pushnil(state);
    lua_setglobal(state, *name);
  }
  lua_sethook(state, stop, LUA_MASKCOUNT, MOST_INSTRUCTIONS);
  if (luaL_loadbufferx(state, (const char *)data, size, "input", "t") == LUA_OK)
    lua_pcall(state, 0, 0, 0);
  lua_close(state);
  return 0;
}
