/* support.h - All that a cluster test needs. Start reading at scenario.h and cluster.h. */
#pragma once

#include "tests/support/batches.h"
#include "tests/support/client.h"
#include "tests/support/cluster.h"
#include "tests/support/disk.h"
#include "tests/support/files.h"
#include "tests/support/librdkafka.h"
#include "tests/support/ports.h"
#include "tests/support/process.h"
#include "tests/support/requests.h"
#include "tests/support/scenario.h"
#include "tests/support/topics.h"
#include "tests/support/znodes.h"
#include "tests/support/zookeeper.h"
