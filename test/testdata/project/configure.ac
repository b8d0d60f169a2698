AC_INIT([sample], [1])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
AC_PROG_CXX
LT_INIT
AC_CHECK_FUNCS([strndup strlcpy cfree __asan_report_load4 __sanshift_check])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
