"""Array code for T1 scans. Volumes are (X, Y, Z) arrays; affines map voxel indices to RAS millimetres."""

DICOM_SUFFIXES = (".dcm", ".ima")
