; A small copy is made inline if it touches no poison and does not overlap.
; PIPELINE: shadow

target triple = "x86_64-pc-linux-gnu"

; Both ends of both ranges are tested, and their distance. The runtime gets the rest.

; CHECK-LABEL: define {{.*}}@small_copy(
; CHECK-COUNT-4: add i64 {{.*}}, 2147450880
; CHECK: icmp ult i64 {{.*}}, 47
; CHECK: @llvm.memcpy.inline{{.*}}(ptr align 1 %to, ptr align 1 %from, i64 24
; CHECK: call ptr @__asan_memcpy(
define void @small_copy(ptr %to, ptr %from, i64 %n) sanitize_address {
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 24, i1 false)
  ret void
}

; CHECK-LABEL: define {{.*}}@small_move(
; CHECK-COUNT-4: add i64 {{.*}}, 2147450880
; CHECK: icmp ult i64 {{.*}}, 47
; CHECK: @llvm.memcpy.inline{{.*}}(ptr align 1 %to, ptr align 1 %from, i64 24
; CHECK: call ptr @__asan_memmove(
define void @small_move(ptr %to, ptr %from, i64 %n) sanitize_address {
  call void @llvm.memmove.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 24, i1 false)
  ret void
}

; CHECK-LABEL: define {{.*}}@small_fill(
; CHECK-COUNT-2: add i64 {{.*}}, 2147450880
; CHECK: @llvm.memset.inline
; CHECK: call ptr @__asan_memset(
define void @small_fill(ptr %to, ptr %from, i64 %n) sanitize_address {
  call void @llvm.memset.p0.i64(ptr align 8 %to, i8 1, i64 56, i1 false)
  ret void
}

; These stay calls.

; CHECK-LABEL: define {{.*}}@large(
; CHECK-NOT: .inline
; CHECK: call ptr @__asan_memcpy(
; CHECK-NOT: .inline
define void @large(ptr %to, ptr %from, i64 %n) sanitize_address {
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 57, i1 false)
  ret void
}

; CHECK-LABEL: define {{.*}}@of_any_size(
; CHECK-NOT: .inline
; CHECK: call ptr @__asan_memcpy(
; CHECK-NOT: .inline
define void @of_any_size(ptr %to, ptr %from, i64 %n) sanitize_address {
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 %n, i1 false)
  ret void
}

; CHECK-LABEL: define {{.*}}@empty(
; CHECK-NOT: .inline
; CHECK: call ptr @__asan_memcpy(
; CHECK-NOT: .inline
define void @empty(ptr %to, ptr %from, i64 %n) sanitize_address {
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 0, i1 false)
  ret void
}

; CHECK-LABEL: define {{.*}}@asan.module_ctor(
