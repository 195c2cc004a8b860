; ModuleID = '<stdin>'
source_filename = "sample.cpp"
target datalayout = "e-m:e-p:32:32-i64:64-f128:64-n32-S64"
target triple = "sparcel-unknown-unknown-elf"

module asm ".set one, 1"

%struct.B = type { [3 x i32] }

@table = dso_local global [3 x i32] [i32 1, i32 2, i32 3], align 4
@last = dso_local local_unnamed_addr global ptr getelementptr inbounds (i8, ptr @table, i32 8), align 4
@_ZZ3mixP1PDv4_Dh1BiE2to = internal unnamed_addr constant [2 x ptr] [ptr blockaddress(@_Z3mixP1PDv4_Dh1Bi, %9), ptr blockaddress(@_Z3mixP1PDv4_Dh1Bi, %11)], align 4
@.str = private unnamed_addr constant [4 x i8] c"%f\0A\00", align 1

; Function Attrs: mustprogress nofree norecurse nosync nounwind optsize memory(argmem: readwrite)
define dso_local noundef float @_Z3dotPKfPfi(ptr noalias nocapture noundef readonly %0, ptr nocapture noundef writeonly %1, i32 noundef %2) local_unnamed_addr #0 !dbg !5 {
  %4 = icmp sgt i32 %2, 0, !dbg !9
  br i1 %4, label %.lr.ph, label %._crit_edge, !dbg !10

._crit_edge:                                      ; preds = %.lr.ph, %3
  %.08.lcssa = phi float [ 0.000000e+00, %3 ], [ %8, %.lr.ph ], !dbg !11
  ret float %.08.lcssa, !dbg !12

.lr.ph:                                           ; preds = %3, %.lr.ph
  %.010 = phi i32 [ %10, %.lr.ph ], [ 0, %3 ]
  %.089 = phi float [ %8, %.lr.ph ], [ 0.000000e+00, %3 ]
  %5 = getelementptr inbounds float, ptr %0, i32 %.010, !dbg !13
  %6 = load float, ptr %5, align 4, !dbg !13, !tbaa !14
  %7 = fmul float %6, 2.000000e+00, !dbg !18
  %8 = fadd float %.089, %7, !dbg !19
  %9 = getelementptr inbounds float, ptr %1, i32 %.010, !dbg !20
  store float %8, ptr %9, align 4, !dbg !21, !tbaa !14
  %10 = add nuw nsw i32 %.010, 1, !dbg !22
  %exitcond.not = icmp eq i32 %10, %2, !dbg !9
  br i1 %exitcond.not, label %._crit_edge, label %.lr.ph, !dbg !10, !llvm.loop !23
}

; Function Attrs: mustprogress nounwind optsize
define dso_local void @_Z3mixP1PDv4_Dh1Bi(ptr dead_on_unwind noalias nocapture writable writeonly sret(%struct.B) align 4 %0, ptr nocapture noundef %1, <4 x half> noundef %2, ptr nocapture noundef byval(%struct.B) align 4 %3, i32 noundef %4) #1 !dbg !26 {
  %6 = and i32 %4, 1, !dbg !27
  %7 = getelementptr inbounds [2 x ptr], ptr @_ZZ3mixP1PDv4_Dh1BiE2to, i32 0, i32 %6, !dbg !28
  %8 = load ptr, ptr %7, align 4, !dbg !28, !tbaa !29
  indirectbr ptr %8, [label %9, label %11]

9:                                                ; preds = %5
  %10 = tail call i32 asm sideeffect "add $0, $0, $1", "=r,i,0,~{memory}"(i32 3, i32 %4) #5, !dbg !31, !srcloc !32
  br label %11, !dbg !31

11:                                               ; preds = %5, %9
  %.0 = phi i32 [ %10, %9 ], [ %4, %5 ]
  switch i32 %.0, label %27 [
    i32 1, label %12
    i32 2, label %21
    i32 7, label %23
  ], !dbg !33

12:                                               ; preds = %11
  %13 = getelementptr inbounds i8, ptr %1, i32 1, !dbg !34
  %14 = load i48, ptr %13, align 1, !dbg !35
  %15 = shl i48 %14, 3, !dbg !35
  %16 = ashr exact i48 %15, 3, !dbg !35
  %17 = sdiv i48 %16, 6, !dbg !35
  %18 = and i48 %17, 35184372088831, !dbg !35
  %19 = and i48 %14, -35184372088832, !dbg !35
  %20 = or disjoint i48 %18, %19, !dbg !35
  store i48 %20, ptr %13, align 1, !dbg !35
  br label %27, !dbg !36

21:                                               ; preds = %11
  %22 = fmul <4 x half> %2, %2, !dbg !37
  br label %27, !dbg !38

23:                                               ; preds = %11
  %24 = extractelement <4 x half> %2, i64 2, !dbg !39
  %25 = fpext half %24 to double, !dbg !39
  %26 = tail call i32 (ptr, ...) @print(ptr noundef nonnull @.str, double noundef %25) #6, !dbg !40
  br label %27, !dbg !41

27:                                               ; preds = %23, %21, %12, %11
  %.011 = phi <4 x half> [ %2, %11 ], [ %2, %23 ], [ %22, %21 ], [ %2, %12 ]
  %28 = tail call range(i32 0, 33) i32 @llvm.ctlz.i32(i32 %.0, i1 true), !dbg !42
  %29 = extractelement <4 x half> %.011, i64 0, !dbg !43
  %30 = extractelement <4 x half> %.011, i64 1, !dbg !44
  %31 = fcmp olt half %29, %30, !dbg !45
  %32 = zext i1 %31 to i32, !dbg !46
  %33 = add nuw nsw i32 %28, %32, !dbg !47
  %34 = getelementptr inbounds [3 x i32], ptr %3, i32 0, i32 %.0, !dbg !48
  store i32 %33, ptr %34, align 4, !dbg !49, !tbaa !50
  call void @llvm.memcpy.p0.p0.i32(ptr noundef nonnull align 4 dereferenceable(12) %0, ptr noundef nonnull align 4 dereferenceable(12) %3, i32 12, i1 false), !dbg !52, !tbaa.struct !53
  ret void, !dbg !55
}

; Function Attrs: optsize
declare !dbg !56 dso_local i32 @print(ptr noundef, ...) local_unnamed_addr #2

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.ctlz.i32(i32, i1 immarg) #3

; Function Attrs: mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite)
declare void @llvm.memcpy.p0.p0.i32(ptr noalias nocapture writeonly, ptr noalias nocapture readonly, i32, i1 immarg) #4

attributes #0 = { mustprogress nofree norecurse nosync nounwind optsize memory(argmem: readwrite) "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #1 = { mustprogress nounwind optsize "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #2 = { optsize "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #3 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #4 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #5 = { nounwind }
attributes #6 = { nounwind optsize }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3, !4}

!0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !1, isOptimized: true, runtimeVersion: 0, emissionKind: LineTablesOnly, splitDebugInlining: false, nameTableKind: None)
!1 = !DIFile(filename: "-", directory: ".", checksumkind: CSK_MD5, checksum: "d81148ee75fa2dadea2a6ce65cc19463")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !{i32 1, !"wchar_size", i32 4}
!5 = distinct !DISubprogram(name: "dot", scope: !6, file: !6, line: 7, type: !7, scopeLine: 7, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)
!6 = !DIFile(filename: "sample.cpp", directory: ".")
!7 = !DISubroutineType(types: !8)
!8 = !{}
!9 = !DILocation(line: 7, column: 88, scope: !5)
!10 = !DILocation(line: 7, column: 70, scope: !5)
!11 = !DILocation(line: 7, scope: !5)
!12 = !DILocation(line: 7, column: 120, scope: !5)
!13 = !DILocation(line: 7, column: 110, scope: !5)
!14 = !{!15, !15, i64 0}
!15 = !{!"float", !16, i64 0}
!16 = !{!"omnipotent char", !17, i64 0}
!17 = !{!"Simple C++ TBAA"}
!18 = !DILocation(line: 7, column: 115, scope: !5)
!19 = !DILocation(line: 7, column: 107, scope: !5)
!20 = !DILocation(line: 7, column: 98, scope: !5)
!21 = !DILocation(line: 7, column: 103, scope: !5)
!22 = !DILocation(line: 7, column: 93, scope: !5)
!23 = distinct !{!23, !10, !24, !25}
!24 = !DILocation(line: 7, column: 117, scope: !5)
!25 = !{!"llvm.loop.mustprogress"}
!26 = distinct !DISubprogram(name: "mix", scope: !6, file: !6, line: 8, type: !7, scopeLine: 8, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)
!27 = !DILocation(line: 10, column: 14, scope: !26)
!28 = !DILocation(line: 10, column: 9, scope: !26)
!29 = !{!30, !30, i64 0}
!30 = !{!"any pointer", !16, i64 0}
!31 = !DILocation(line: 12, column: 3, scope: !26)
!32 = !{i64 20938}
!33 = !DILocation(line: 14, column: 3, scope: !26)
!34 = !DILocation(line: 14, column: 27, scope: !26)
!35 = !DILocation(line: 14, column: 29, scope: !26)
!36 = !DILocation(line: 14, column: 39, scope: !26)
!37 = !DILocation(line: 14, column: 60, scope: !26)
!38 = !DILocation(line: 14, column: 65, scope: !26)
!39 = !DILocation(line: 14, column: 102, scope: !26)
!40 = !DILocation(line: 14, column: 80, scope: !26)
!41 = !DILocation(line: 14, column: 109, scope: !26)
!42 = !DILocation(line: 15, column: 12, scope: !26)
!43 = !DILocation(line: 15, column: 32, scope: !26)
!44 = !DILocation(line: 15, column: 39, scope: !26)
!45 = !DILocation(line: 15, column: 37, scope: !26)
!46 = !DILocation(line: 15, column: 31, scope: !26)
!47 = !DILocation(line: 15, column: 29, scope: !26)
!48 = !DILocation(line: 15, column: 3, scope: !26)
!49 = !DILocation(line: 15, column: 10, scope: !26)
!50 = !{!51, !51, i64 0}
!51 = !{!"int", !16, i64 0}
!52 = !DILocation(line: 16, column: 10, scope: !26)
!53 = !{i64 0, i64 12, !54}
!54 = !{!16, !16, i64 0}
!55 = !DILocation(line: 16, column: 3, scope: !26)
!56 = !DISubprogram(name: "print", scope: !6, file: !6, line: 4, type: !7, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized)
