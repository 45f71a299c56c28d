/* The messages of TOPIC_IO. */
#pragma once

#include "core/message.h"

enum {
    MESSAGE_IO_BEGIN = MESSAGE_KIND(TOPIC_IO, 0), /* IoMessage */
    MESSAGE_IO_END,                               /* The same again, with the outcome. */
    MESSAGE_IO_PATH,     /* FileMessage, with a path. It comes before its key is cited. */
    MESSAGE_IO_PEER,     /* The same, with the address at a socket's other end. */
    MESSAGE_IO_NO_STDIO, /* No body: the reads and writes of stdio cannot be followed. */
};

enum {
    MESSAGE_PATH_SIZE = 1024,
};

typedef enum {
    IO_OPEN,
    IO_READ,
    IO_WRITE,
    IO_COPY,
    IO_SYNC,
    IO_ACCEPT,
    IO_CONNECT,
    IO_OPERATION_COUNT,
} IoOperation;

/* Stands for a file within one process, until it is defined anew. 0 is none. */
typedef uint64_t FileKey;

typedef struct {
    StackKey stack;
    FileKey file;
    uint64_t start;
    uint64_t end;
    int64_t bytes;      /* Negative if it failed, or is of a kind that moves none. */
    int32_t fd;         /* Negative if there is none. */
    uint32_t operation; /* An IoOperation. */
} IoMessage;

typedef struct {
    FileKey key;
    char name[MESSAGE_PATH_SIZE]; /* Only what is used is sent, and it need not end in a zero. */
} FileMessage;
