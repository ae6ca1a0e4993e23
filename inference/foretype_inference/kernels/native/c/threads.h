/* The few thread calls that the pool needs, on Windows and on POSIX. */
#ifndef FORETYPE_THREADS_H
#define FORETYPE_THREADS_H

#ifdef _WIN32
#include <windows.h>
typedef HANDLE Thread;
typedef SRWLOCK Lock;
typedef CONDITION_VARIABLE Signal;
typedef volatile LONG Counter;
#define THREAD_RESULT DWORD WINAPI
#define thread_start(thread, run, argument) \
    ((*(thread) = CreateThread(NULL, 0, run, argument, 0, NULL)) != NULL)
#define thread_join(thread) (WaitForSingleObject(thread, INFINITE), CloseHandle(thread))
#define thread_yield() SwitchToThread()
#define thread_pause() YieldProcessor()
#define waiting_start(lock, signal) (InitializeSRWLock(lock), InitializeConditionVariable(signal))
#define waiting_stop(lock, signal) ((void)0)
#define lock_take(lock) AcquireSRWLockExclusive(lock)
#define lock_drop(lock) ReleaseSRWLockExclusive(lock)
#define signal_wait(signal, lock) SleepConditionVariableSRW(signal, lock, INFINITE, 0)
#define signal_all(signal) WakeAllConditionVariable(signal)
#ifdef _MSC_VER
#define counter_get(counter) ReadAcquire(counter)
#else /* MinGW's headers lack it */
#define counter_get(counter) __atomic_load_n(counter, __ATOMIC_SEQ_CST)
#endif
#define counter_set(counter, value) InterlockedExchange(counter, value)
#define counter_add(counter, amount) InterlockedExchangeAdd(counter, amount)
#define counter_swap(counter, old, value) (InterlockedCompareExchange(counter, value, old) == (old))
#else
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
typedef pthread_t Thread;
typedef pthread_mutex_t Lock;
typedef pthread_cond_t Signal;
typedef atomic_int Counter;
#define THREAD_RESULT void *
#define thread_start(thread, run, argument) (pthread_create(thread, NULL, run, argument) == 0)
#define thread_join(thread) pthread_join(thread, NULL)
#define thread_yield() sched_yield()
#if defined(__x86_64__)
#define thread_pause() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define thread_pause() __asm__ volatile("isb")
#else
#define thread_pause() ((void)0)
#endif
#define waiting_start(lock, signal) (pthread_mutex_init(lock, NULL), pthread_cond_init(signal, NULL))
#define waiting_stop(lock, signal) (pthread_mutex_destroy(lock), pthread_cond_destroy(signal))
#define lock_take(lock) pthread_mutex_lock(lock)
#define lock_drop(lock) pthread_mutex_unlock(lock)
#define signal_wait(signal, lock) pthread_cond_wait(signal, lock)
#define signal_all(signal) pthread_cond_broadcast(signal)
#define counter_get(counter) atomic_load(counter)
#define counter_set(counter, value) atomic_store(counter, value)
#define counter_add(counter, amount) atomic_fetch_add(counter, amount)
#define counter_swap(counter, old, value) atomic_compare_exchange_weak(counter, &(int){old}, value)
#endif

#endif
