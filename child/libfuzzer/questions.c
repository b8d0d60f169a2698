// Asks the parent whether an oracle finds a bug in an input.
#include "child/gate/gate.h"
#include "child/libfuzzer/libfuzzer.h"

volatile bool oracles_are_running;

void ask_oracles(void) {
  if (!gate_is_new(guidance_pattern()) && !block->request.asks_of_each_input)
    return;
  oracles_are_running = true;
  open_question(ASK_ORACLES);
  ask_parent();
  if (block->questions.oracles_found)
    die_of_finding(block->options.asan.exitcode);
  close_question();
  oracles_are_running = false;
}
