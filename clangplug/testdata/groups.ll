; Accesses near one base share a test of the shadow, if all of them run for certain.
; PIPELINE: shadow

target triple = "x86_64-pc-linux-gnu"

declare void @free(ptr)
declare void @declared_pure() memory(read) nounwind willreturn

; One test covers both, and the runtime is asked about each.

; CHECK-LABEL: define {{.*}}@neighbours(
; CHECK-COUNT-1: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-NOT: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-COUNT-2: call {{.*}}@__asan_check_or_die(
define void @neighbours(ptr %p, ptr %other, i64 %n) sanitize_address {
  %a = load i64, ptr %p
  %q = getelementptr i8, ptr %p, i64 8
  %b = load i64, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@backwards(
; CHECK-COUNT-1: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-NOT: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-COUNT-2: call {{.*}}@__asan_check_or_die(
define void @backwards(ptr %p, ptr %other, i64 %n) sanitize_address {
  %a = load i64, ptr %p
  %q = getelementptr i8, ptr %p, i64 -8
  %b = load i64, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@at_the_limit(
; CHECK-COUNT-1: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-NOT: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-COUNT-2: call {{.*}}@__asan_check_or_die(
define void @at_the_limit(ptr %p, ptr %other, i64 %n) sanitize_address {
  %a = load i64, ptr %p
  %q = getelementptr i8, ptr %p, i64 48
  %b = load i64, ptr %q
  ret void
}

; Each needs a test of its own.

; CHECK-LABEL: define {{.*}}@too_far(
; CHECK-COUNT-2: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-NOT: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-COUNT-2: call {{.*}}@__asan_check_or_die(
define void @too_far(ptr %p, ptr %other, i64 %n) sanitize_address {
  %a = load i64, ptr %p
  %q = getelementptr i8, ptr %p, i64 56
  %b = load i64, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@wildly_far(
; CHECK-COUNT-2: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-NOT: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-COUNT-2: call {{.*}}@__asan_check_or_die(
define void @wildly_far(ptr %p, ptr %other, i64 %n) sanitize_address {
  %a = load i64, ptr %p
  %q = getelementptr i8, ptr %p, i64 -9223372036854775808
  %b = load i64, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@other_base(
; CHECK-COUNT-2: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-NOT: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-COUNT-2: call {{.*}}@__asan_check_or_die(
define void @other_base(ptr %p, ptr %other, i64 %n) sanitize_address {
  %a = load i64, ptr %p
  %q = getelementptr i8, ptr %other, i64 8
  %b = load i64, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@across_free(
; CHECK-COUNT-2: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-NOT: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-COUNT-2: call {{.*}}@__asan_check_or_die(
define void @across_free(ptr %p, ptr %other, i64 %n) sanitize_address {
  %a = load i64, ptr %p
  call void @free(ptr %p)
  %q = getelementptr i8, ptr %p, i64 8
  %b = load i64, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@across_declared_pure(
; CHECK-COUNT-2: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-NOT: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-COUNT-2: call {{.*}}@__asan_check_or_die(
define void @across_declared_pure(ptr %p, ptr %other, i64 %n) sanitize_address {
  %a = load i64, ptr %p
  call void @declared_pure()
  %q = getelementptr i8, ptr %p, i64 8
  %b = load i64, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@across_division(
; CHECK-COUNT-2: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-NOT: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-COUNT-2: call {{.*}}@__asan_check_or_die(
define void @across_division(ptr %p, ptr %other, i64 %n) sanitize_address {
  %a = load i64, ptr %p
  %d = udiv i64 1, %n
  %q = getelementptr i8, ptr %p, i64 8
  %b = load i64, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@across_blocks(
; CHECK-COUNT-2: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-NOT: add i64 {{.*}}, 21474508{{[0-9][0-9]}}
; CHECK-COUNT-2: call {{.*}}@__asan_check_or_die(
define void @across_blocks(ptr %p, ptr %other, i64 %n) sanitize_address {
  %a = load i64, ptr %p
  br label %next
next:
  %q = getelementptr i8, ptr %p, i64 8
  %b = load i64, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@asan.module_ctor(
