; A check of UBSan's that passes costs no edge counter, and no second check of an address.
; PIPELINE: calls

target triple = "x86_64-pc-linux-gnu"

declare void @__ubsan_handle_add_overflow()
declare void @unknown()

; CHECK-LABEL: define {{.*}}@recovers(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: @llvm.uadd.with.overflow.i8
; CHECK: {{^}}failed:
; CHECK: @llvm.uadd.with.overflow.i8
; CHECK: call void @__ubsan_handle_add_overflow(
; CHECK-NOT: @llvm.uadd.with.overflow.i8
; CHECK: {{^}}after:
; CHECK: @llvm.uadd.with.overflow.i8
; CHECK-NOT: call {{.*}}@__sanshift_check(
; CHECK: ret void
define void @recovers(ptr %p, i1 %bad) sanitize_address {
  %a = load i32, ptr %p
  br i1 %bad, label %failed, label %after
failed:
  call void @__ubsan_handle_add_overflow()
  br label %after
after:
  %b = load i32, ptr %p
  ret void
}

; CHECK-LABEL: define {{.*}}@branches(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK: @llvm.uadd.with.overflow.i8
; CHECK: {{^}}taken:
; CHECK: @llvm.uadd.with.overflow.i8
; CHECK: {{^}}after:
; CHECK-NOT: @llvm.uadd.with.overflow.i8
; CHECK: call {{.*}}@__sanshift_check(
; CHECK: ret void
define void @branches(ptr %p, i1 %c) sanitize_address {
  %a = load i32, ptr %p
  br i1 %c, label %taken, label %after
taken:
  call void @unknown()
  br label %after
after:
  %b = load i32, ptr %p
  ret void
}
