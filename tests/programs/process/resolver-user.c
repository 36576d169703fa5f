/* All happens while resolver-library.c is loaded. */
int main(void)
{
    return 0;
}
