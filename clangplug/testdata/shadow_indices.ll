; Tests of one pointer's fields share the index of its shadow. If the pointer is not aligned, that leads to poison.
; PIPELINE: shadow

target triple = "x86_64-pc-linux-gnu"

declare void @free(ptr)

; CHECK-LABEL: define {{.*}}@shared(
; CHECK: [[INDEX:%.*]] = lshr i64
; CHECK: [[POISON:%.*]] = load volatile i64, ptr @__sanshift_poison_index
; CHECK: [[SHARED:%.*]] = phi i64 [ [[INDEX]], {{.*}} ], [ [[POISON]], {{.*}} ]
; CHECK: add i64 [[SHARED]], 2147450880
; CHECK: call void @free(
; CHECK-NOT: lshr
; CHECK: add i64 [[SHARED]], 2147450890
define void @shared(ptr %p) sanitize_address {
  %a = load i64, ptr %p
  call void @free(ptr null)
  %q = getelementptr i8, ptr %p, i64 80
  %b = load i64, ptr %q
  ret void
}

; Nothing says that it is aligned.
; CHECK-LABEL: define {{.*}}@narrow(
; CHECK-NOT: @__sanshift_poison_index
define void @narrow(ptr %p) sanitize_address {
  %a = load i32, ptr %p
  call void @free(ptr null)
  %q = getelementptr i8, ptr %p, i64 80
  %b = load i32, ptr %q
  ret void
}

; The poison does not reach so far.
; CHECK-LABEL: define {{.*}}@distant(
; CHECK-NOT: @__sanshift_poison_index
define void @distant(ptr %p) sanitize_address {
  %a = load i64, ptr %p
  call void @free(ptr null)
  %q = getelementptr i8, ptr %p, i64 16384
  %b = load i64, ptr %q
  ret void
}
