# A version script and --exclude-libs decide what dlsym finds, and a library still gets its checks.
# prints: shown - - library
cat >p.c <<'C'
#include <dlfcn.h>
#include <stdio.h>
void shown(void) {}
void secret(void) {}
void member(void), library(void);
static const char *found(const char *name) { return dlsym(RTLD_DEFAULT, name) ? name : "-"; }
int main(void) {
  member();
  printf("%s %s %s ", found("shown"), found("secret"), found("member"));
  library();
}
C
echo 'void member(void) {}' >member.c
printf '#include "case.h"\nvoid library(void) { SHOW("library"); }' >library.c
echo '{ global: shown; local: *; };' >exports
$CC -c member.c
ar rc libmember.a member.o
$CC $LINKER -shared -fPIC library.c -o libkept.so
$CC $LINKER -rdynamic p.c -Wl,--version-script=exports,--exclude-libs,ALL libmember.a "$PWD/libkept.so" -o p
