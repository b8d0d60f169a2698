; A loop whose iterations can be counted has its range tested once, and a copy without that check.
; PIPELINE: shadow

target triple = "x86_64-pc-linux-gnu"

declare void @declared_pure() memory(read) nounwind willreturn

; Only the first copy has a check.

; CHECK-LABEL: define {{.*}}@upwards(
; CHECK: call i32 @__sanshift_is_clean(
; CHECK: call {{.*}}@__asan_check_or_die(
; CHECK-NOT: call {{.*}}@__asan_check_or_die(
define void @upwards(ptr %p, i64 %n, i64 %step) sanitize_address {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  %v = load i32, ptr %at
  %next = add nsw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@downwards(
; CHECK: call i32 @__sanshift_is_clean(
; CHECK: call {{.*}}@__asan_check_or_die(
; CHECK-NOT: call {{.*}}@__asan_check_or_die(
define void @downwards(ptr %p, i64 %n, i64 %step) sanitize_address {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  %v = load i32, ptr %at
  %next = add nsw i64 %i, -2
  %more = icmp sgt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@unrolled(
; CHECK: call i32 @__sanshift_is_clean(
; CHECK: call {{.*}}@__asan_check_or_die(
; CHECK-NOT: call {{.*}}@__asan_check_or_die(
define void @unrolled(ptr %p, i64 %n, i64 %step) sanitize_address {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %odd = or i64 %i, 1
  %at = getelementptr i32, ptr %p, i64 %odd
  %v = load i32, ptr %at
  %next = add nsw i64 %i, 2
  %more = icmp ule i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; These have only one copy.

; CHECK-LABEL: define {{.*}}@calls(
; CHECK-NOT: @__sanshift_is_clean(
; CHECK: call {{.*}}@__asan_check_or_die(
define void @calls(ptr %p, i64 %n, i64 %step) sanitize_address {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  call void @declared_pure()
  %v = load i32, ptr %at
  %next = add nsw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@synchronises(
; CHECK-NOT: @__sanshift_is_clean(
; CHECK: call {{.*}}@__asan_check_or_die(
define void @synchronises(ptr %p, i64 %n, i64 %step) sanitize_address {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  fence acquire
  %v = load i32, ptr %at
  %next = add nsw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@index_could_wrap(
; CHECK-NOT: @__sanshift_is_clean(
; CHECK: call {{.*}}@__asan_check_or_die(
define void @index_could_wrap(ptr %p, i64 %n, i64 %step) sanitize_address {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %narrow = trunc i64 %i to i32
  %promised = add nsw i32 %narrow, 5
  %wide = sext i32 %promised to i64
  %at = getelementptr i32, ptr %p, i64 %wide
  %v = load i32, ptr %at
  %next = add nsw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@unknown_step(
; CHECK-NOT: @__sanshift_is_clean(
; CHECK: call {{.*}}@__asan_check_or_die(
define void @unknown_step(ptr %p, i64 %n, i64 %step) sanitize_address {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  %v = load i32, ptr %at
  %next = add nsw i64 %i, %step
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@walks_away_from_its_bound(
; CHECK-NOT: @__sanshift_is_clean(
; CHECK: call {{.*}}@__asan_check_or_die(
define void @walks_away_from_its_bound(ptr %p, i64 %n, i64 %step) sanitize_address {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  %v = load i32, ptr %at
  %next = add nsw i64 %i, -1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; Without edge counters, one loop can lead straight into the next. Both copies of the first must hand over their sum.

; CHECK-LABEL: define {{.*}}@one_after_another(
; CHECK: phi i32 [ %sum, %{{[^ ]+}} ], [ %sum.clean, %first.clean ]
define i32 @one_after_another(ptr %p, i64 %n) sanitize_address nosanitize_coverage {
entry:
  br label %first
first:
  %i = phi i64 [ 0, %entry ], [ %i.next, %first ]
  %before = phi i32 [ 0, %entry ], [ %sum, %first ]
  %from = getelementptr i32, ptr %p, i64 %i
  %v = load i32, ptr %from
  %sum = add i32 %before, %v
  %i.next = add i64 %i, 1
  %i.more = icmp ne i64 %i.next, %n
  br i1 %i.more, label %first, label %second
second:
  %j = phi i64 [ 0, %first ], [ %j.next, %second ]
  %to = getelementptr i32, ptr %p, i64 %j
  store i32 %sum, ptr %to
  %j.next = add i64 %j, 1
  %j.more = icmp ne i64 %j.next, %n
  br i1 %j.more, label %second, label %done
done:
  ret i32 %sum
}

; A table that a loaded byte indexes is one more range.

; CHECK-LABEL: define {{.*}}@table(
; CHECK: call i32 @__sanshift_is_clean(
; CHECK: [[SIZE:%.*]] = add i64 {{.*}}, 1024
; CHECK-NEXT: call i32 @__sanshift_is_clean(i64 {{.*}}, i64 [[SIZE]])
; CHECK-COUNT-2: call {{.*}}@__asan_check_or_die(
; CHECK-NOT: call {{.*}}@__asan_check_or_die(
define void @table(ptr %p, ptr %table, i64 %n) sanitize_address {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i8, ptr %p, i64 %i
  %byte = load i8, ptr %at
  %index = zext i8 %byte to i64
  %entry.at = getelementptr inbounds i32, ptr %table, i64 %index
  %v = load i32, ptr %entry.at
  %next = add nsw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

; libFuzzer's counters are advanced beforehand too. They wrap to 0, and not to 1.
@counters = private global [2 x i8] zeroinitializer, section "__sancov_cntrs"

; CHECK-LABEL: define {{.*}}@counted_for_libfuzzer(
; CHECK: call i32 @__sanshift_is_clean(
; CHECK: load i8, ptr @counters
; CHECK-NOT: urem
; CHECK: store i8 {{.*}}, ptr @counters
; CHECK: loop.clean:
; CHECK-NOT: @counters
; CHECK: br i1
define void @counted_for_libfuzzer(ptr %p, i64 %n) sanitize_address nosanitize_coverage {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %hits = load i8, ptr @counters, !nosanitize !{}
  %one.more = add i8 %hits, 1
  store i8 %one.more, ptr @counters, !nosanitize !{}
  %at = getelementptr inbounds i32, ptr %p, i64 %i
  %v = load i32, ptr %at
  %next = add nsw i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
