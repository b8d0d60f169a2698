// Compiles only as long as the frame has no redzones, which take registers of their own.
void use(char *);

void crowded(void) {
  char buffer[8];
  long v[15];
  __asm__ volatile(""
                   : "=r"(v[0]), "=r"(v[1]), "=r"(v[2]), "=r"(v[3]), "=r"(v[4]), "=r"(v[5]), "=r"(v[6]), "=r"(v[7]),
                     "=r"(v[8]), "=r"(v[9]), "=r"(v[10]), "=r"(v[11]), "=r"(v[12]), "=r"(v[13]), "=r"(v[14]));
  use(buffer);
}

__attribute__((weak)) void use(char *buffer) { *buffer = 0; }

int main(void) { crowded(); }
