# A version script and --exclude-libs decide what dlsym finds, and a library still gets its checks.
# The system has libraries of the same names.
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
printf '#include "case.h"\nvoid inner(void);\nvoid library(void) { inner(); SHOW("library"); }' >library.c
echo '{ global: shown; local: *; };' >exports
$CC -c member.c
ar rc libmember.a member.o
mkdir kept
echo 'void inner(void) {}' | gcc -shared -x c - -Wl,-soname,libresolv.so -o kept/libresolv.so
$CC $LINKER -shared -fPIC library.c kept/libresolv.so -Wl,-z,defs,-rpath,"$PWD/kept" -o kept/libanl.so
$CC $LINKER -rdynamic p.c -Wl,--version-script=exports,--exclude-libs,ALL libmember.a "$PWD/kept/libanl.so" -o p
