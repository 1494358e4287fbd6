#ifndef HYWAIT_TESTS_CUDA_NAMESAKE_H
#define HYWAIT_TESTS_CUDA_NAMESAKE_H

#define OWN_RESULT 4321

#pragma GCC visibility push(default)
extern int (*cuStreamSynchronize)(void *stream);
extern int (*cuStreamQuery)(void *stream);
int cuCtxSynchronize(void);
void load_driver(void);
#pragma GCC visibility pop

#endif
