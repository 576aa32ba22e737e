#!/bin/sh
exec sh .rouse/npm.sh --prefix .
