\echo Use "ALTER EXTENSION parvac UPDATE TO '1.1'" to load this file. \quit
