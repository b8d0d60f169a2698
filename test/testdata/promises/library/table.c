static const short table[20] = {5, 4, 3};

int look_up(int index) { return table[index]; }
