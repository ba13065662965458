#pragma once

int ask(const char *text, int ms);
int ask_twice(const char *text, int ms);
int look_up(const char *name);
int send_query(const char *text);
int read_answer(int ms);
void be_rude(void);
