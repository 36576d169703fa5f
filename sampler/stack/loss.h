/* Tells the user, once, that stacks have lost detail. Safe anywhere, on a tiny stack too. */
#pragma once

void stack_loss_report_no_memory(void);

/* side_stack_try, for work on a stack. */
void stack_loss_try_aside(void (*function)(void *context), void *context);
