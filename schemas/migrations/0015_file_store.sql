-- Large items are files in the file store (libhtcgrid/store/file_store.hpp). Paths are relative to its directory.

-- The store's directory has a file with this id, by which the roles of a site know that they share it.
alter table installation add store_id text;

-- The bytes of such a chunk are in that file, at the chunk's own offset, and its data is empty.
alter table output_chunk add stored_path text, add stored_size integer;
drop view stream_chunk;
create view stream_chunk as
    select *, case output_number when 1 then 'stdout' when 2 then 'stderr' else (
               select right(encode(name, 'escape'), 6) from output_file
               where job_id = chunk.job_id and task_index = chunk.task_index
                 and output_number = chunk.output_number and attempt = chunk.attempt) end as stream
    from output_chunk as chunk;

-- Such an input file has no rows in file_piece.
alter table file add stored_path text;

-- A transaction that deletes the last reference to a file or a directory lists it here. It is removed afterwards.
create table discarded_path (path text primary key);
