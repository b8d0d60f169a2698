gate: "off"
heap_gib: "4"
reset: fork
sample_every: "3"
store: rbtree
version: 1
