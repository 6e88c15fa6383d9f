"""From files and tables to the numbers that methods fit."""
