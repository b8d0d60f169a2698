; A check is dropped if its bytes have passed one on every path, with no poisoning since.
; PIPELINE: calls

target triple = "x86_64-pc-linux-gnu"

@flag = global i8 0

declare void @free(ptr)
declare void @escape(ptr)
declare i64 @strlen(ptr) memory(argmem: read)
declare void @declared_pure() memory(read) nounwind willreturn
declare i32 @_setjmp(ptr) returns_twice

define internal void @counts() {
  store i8 1, ptr @flag
  ret void
}

define weak void @weak() memory(none) {
  ret void
}

define internal void @pure_but_frees(ptr %p) memory(read) {
  call void @free(ptr %p)
  ret void
}

define internal void @frees_through_another(ptr %p) {
  call void @pure_but_frees(ptr %p)
  ret void
}

; Nothing can poison between these checks.

; CHECK-LABEL: define {{.*}}@inside_earlier(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @inside_earlier(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_store(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_store(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  store i8 0, ptr @flag
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_strlen(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_strlen(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  call i64 @strlen(ptr %p)
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_quiet_callee(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_quiet_callee(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  call void @counts()
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@on_both_paths(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @on_both_paths(ptr %p, i1 %c) sanitize_address {
  br i1 %c, label %left, label %right
left:
  store i32 1, ptr %p
  br label %join
right:
  store i32 2, ptr %p
  br label %join
join:
  %v = load i32, ptr %p
  ret void
}

; The second check may fail.

; CHECK-LABEL: define {{.*}}@beyond_earlier(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @beyond_earlier(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i16, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@on_one_path(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @on_one_path(ptr %p, i1 %c) sanitize_address {
  br i1 %c, label %left, label %join
left:
  store i32 1, ptr %p
  br label %join
join:
  %v = load i32, ptr %p
  ret void
}

; CHECK-LABEL: define {{.*}}@freed_in_loop(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @freed_in_loop(ptr %p, i1 %c) sanitize_address {
  store i32 1, ptr %p
  br label %loop
loop:
  %v = load i32, ptr %p
  call void @free(ptr %p)
  br i1 %c, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@after_free(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_free(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  call void @free(ptr %p)
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_callee_that_frees(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_callee_that_frees(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  call void @frees_through_another(ptr %p)
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_declared_pure(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_declared_pure(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  call void @declared_pure()
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_defined_pure(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_defined_pure(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  call void @pure_but_frees(ptr %p)
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_weak_callee(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_weak_callee(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  call void @weak()
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_pure_pointer(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_pure_pointer(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  call void %p() memory(none)
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_assembly(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_assembly(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  call void asm "call release", ""() memory(none)
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_atomic(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_atomic(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  fence acquire
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_volatile(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_volatile(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  %f = load volatile i8, ptr @flag
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_setjmp(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_setjmp(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  call i32 @_setjmp(ptr null)
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@after_scope(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_scope(ptr %p) sanitize_address {
  %local = alloca i64
  call void @llvm.lifetime.start.p0(i64 8, ptr %local)
  call void @escape(ptr %local)
  %a = load i64, ptr %p
  call void @llvm.lifetime.end.p0(i64 8, ptr %local)
  %b = load i64, ptr %p
  ret void
}

; CHECK-LABEL: define {{.*}}@asan.module_ctor(
