static char table[10];

int plugin_touch(int index) {
  if (index % 2)
    ((volatile char *)table)[0] = 2;
  return ((volatile char *)table)[index];
}
